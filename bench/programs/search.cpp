// Input for the larger compiler benchmark: regular expressions, streams and paths instantiate many templates.
#include <filesystem>
#include <future>
#include <iostream>
#include <regex>

void print_matches(const std::filesystem::path &folder, const std::string &pattern)
{
    auto expression = std::async([&] { return std::regex(pattern); }).get();
    for (const auto &entry : std::filesystem::directory_iterator(folder)) {
        std::string name = entry.path().filename();
        std::smatch match;
        if (std::regex_search(name, match, expression))
            std::cout << entry << ' ' << match[0] << '\n';
    }
}
