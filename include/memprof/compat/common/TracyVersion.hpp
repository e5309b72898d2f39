/* The latest version whose interface these headers have. */
#ifndef MEMPROF_TRACY_VERSION_HPP
#define MEMPROF_TRACY_VERSION_HPP

namespace tracy
{
namespace Version
{
enum { Major = 0, Minor = 14, Patch = 0 };
}
} // namespace tracy

#endif
