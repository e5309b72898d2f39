#ifndef MEMPROF_TRACY_SCOPED_HPP
#define MEMPROF_TRACY_SCOPED_HPP

#include <type_traits>

#include "TracyProfiler.hpp"

#ifdef TRACY_ENABLE
namespace tracy
{
class ScopedZone
{
    /*
     * After a location come a colour, a depth and whether the zone is active. Each version of Tracy lets
     * different ones be left out, and tells them by type: a depth is an int.
     */
    /* clang-format off */
    template <class Value> static constexpr uint32_t ColorIn(Value color) { return static_cast<uint32_t>(color); }
    static constexpr uint32_t ColorIn(int) { return 0; }
    static constexpr uint32_t ColorIn(bool) { return 0; }
    template <class Value> static constexpr bool ActiveIn(Value) { return true; }
    static constexpr bool ActiveIn(bool active) { return active; }
    /* clang-format on */

  public:
    struct Begun {
        memprof_zone zone;
    };

    MEMPROF_TRACY_MEMBER_ explicit ScopedZone(Begun begun) : zone_(begun.zone)
    {
    }
    MEMPROF_TRACY_MEMBER_ ScopedZone(const SourceLocationData *at, int32_t, bool active)
        : zone_(active && memprof_present() ? memprof_tracy_begin_(MEMPROF_TRACY_SITE_AT_(at)) : 0)
    {
    }
    template <class DepthOrActive = bool>
    MEMPROF_TRACY_MEMBER_ ScopedZone(const SourceLocationData *at, DepthOrActive last = true)
        : ScopedZone(at, 0, ActiveIn(last))
    {
    }
    MEMPROF_TRACY_MEMBER_ ScopedZone(uint32_t line, const char *file, size_t file_length,
                                     const char *function, size_t function_length, const char *name,
                                     size_t name_length, uint32_t color, int32_t, bool active)
        : zone_(active ? memprof_tracy_begin_(memprof_tracy_site_(line, file, file_length, function,
                                                                  function_length, name, name_length, color))
                       : 0)
    {
    }
    template <class First = bool, class Second = bool>
    MEMPROF_TRACY_MEMBER_ ScopedZone(uint32_t line, const char *file, size_t file_length,
                                     const char *function, size_t function_length, const char *name,
                                     size_t name_length, First first = true, Second second = true)
        : ScopedZone(line, file, file_length, function, function_length, name, name_length,
                     std::is_same<Second, bool>::value ? ColorIn(first) : static_cast<uint32_t>(first), 0,
                     ActiveIn(first) && ActiveIn(second))
    {
    }
    ScopedZone(const ScopedZone &) = delete;
    ScopedZone &operator=(const ScopedZone &) = delete;

    MEMPROF_TRACY_MEMBER_ ~ScopedZone()
    {
        memprof_zone_end(zone_);
    }
    MEMPROF_TRACY_MEMBER_ void Text(const char *text, size_t length) const
    {
        memprof_tracy_label_zone_(zone_, MEMPROF_TRACY_TEXT_, text, length);
    }
    MEMPROF_TRACY_MEMBER_ void Name(const char *name, size_t length) const
    {
        memprof_tracy_label_zone_(zone_, MEMPROF_TRACY_NAME_, name, length);
    }
    __attribute__((format(printf, 2, 3))) void TextFmt(const char *format, ...) const
    {
        MEMPROF_TRACY_FORMAT_(zone_, MEMPROF_TRACY_TEXT_, format);
    }
    __attribute__((format(printf, 2, 3))) void NameFmt(const char *format, ...) const
    {
        MEMPROF_TRACY_FORMAT_(zone_, MEMPROF_TRACY_NAME_, format);
    }
    MEMPROF_TRACY_MEMBER_ void Color(uint32_t color) const
    {
        memprof_zone_color(zone_, color);
    }
    MEMPROF_TRACY_MEMBER_ void Value(uint64_t value) const
    {
        memprof_zone_value(zone_, value);
    }
    MEMPROF_TRACY_MEMBER_ bool IsActive() const
    {
        return zone_ != 0;
    }

  private:
    memprof_zone zone_; /* not const: engines make a new zone in an old one's place */
};
} // namespace tracy
#endif

#endif
