// A C++ program keeps orders sorted.
#include "common.h"

#include <algorithm>
#include <vector>

KEEP void add_order(std::vector<int> &book, int price) {
    book.push_back(price);
    std::sort(book.begin(), book.end());
}
int main() {
    std::vector<int> book;
    REPEAT(14000) add_order(book, rand());
}
