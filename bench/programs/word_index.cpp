// Fills and drops a map of strings, as many times as its argument says.
#include <map>
#include <memory>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
    size_t total = 0;
    for (int round = argc == 2 ? std::stoi(argv[1]) : 0; round > 0; round--) {
        std::map<std::string, std::vector<int>> index;
        std::vector<std::shared_ptr<std::string>> words;
        for (int i = 0; i < 20000; i++) {
            const std::string word = "a word with a long prefix " + std::to_string(i * 7919 % 20011);
            for (int place = 0; place < 5; place++)
                index[word].push_back(place);
            words.push_back(std::make_shared<std::string>(word));
        }
        total += index.size();
    }
    return total == 0;
}
