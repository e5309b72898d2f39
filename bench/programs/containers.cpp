// Input for the compiler benchmark: ordinary use of the standard containers.
#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

std::map<int, std::vector<std::string>> words_by_count(const std::string &text)
{
    std::unordered_map<std::string, int> counts;
    std::istringstream stream(text);
    for (std::string word; stream >> word;)
        counts[word]++;

    std::map<int, std::vector<std::string>> groups;
    for (const auto &[word, count] : counts)
        groups[count].push_back(word);
    for (auto &group : groups)
        std::stable_sort(group.second.begin(), group.second.end());
    return groups;
}
