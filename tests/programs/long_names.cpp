// Allocates in functions whose demangled names are far longer than a line.
#include <map>
#include <string>

#include "common.h"

namespace app
{
namespace
{
template <class Key> struct Cache {
    void insert(const std::map<Key, Key> &) const
    {
        free(keep(malloc(111)));
    }

    void operator<<(const std::map<Key, Key> &)
    {
        free(keep(malloc(222)));
    }
};
} // namespace
} // namespace app

int main()
{
    app::Cache<std::string> cache;
    const std::map<std::string, std::string> entries;
    cache.insert(entries);
    cache << entries;
}
