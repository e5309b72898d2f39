// One line grows a hash table, many short vectors and a long one. Prints the table's buckets.
#include <unordered_map>
#include <vector>

#include "common.h"

int main()
{
    std::unordered_map<int, std::vector<int>> cells;
    std::vector<double> order;
    for (int i = 0; i < 5000; i++)
        cells[i % 500].push_back(i), order.push_back(i);
    keep(&order);
    printf("%zu\n", cells.bucket_count());
}
