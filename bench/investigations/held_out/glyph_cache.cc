// Draws text at a steady frame rate from a bounded cache of rasterised glyph pages.
#include <chrono>
#include <cstdio>
#include <list>
#include <random>
#include <thread>
#include <unordered_map>
#include <vector>
struct Page { int id; std::vector<unsigned char> pixels; };
static std::list<Page> recent;
static std::unordered_map<int, std::list<Page>::iterator> by_id;
__attribute__((noinline)) const Page &glyph_page(int id) {
    auto hit = by_id.find(id);
    if (hit != by_id.end()) {
        recent.splice(recent.begin(), recent, hit->second);
        return recent.front();
    }
    if (recent.size() == 900) {
        by_id.erase(recent.back().id);
        recent.pop_back();
    }
    recent.push_front({id, std::vector<unsigned char>(32768, id)});
    by_id[id] = recent.begin();
    return recent.front();
}
int main() {
    std::minstd_rand random(7);
    auto next = std::chrono::steady_clock::now();
    long ink = 0;
    for (int frame = 0; frame < 300; frame++) {
        for (int i = 0; i < 32; i++) ink += glyph_page(random() % 1000).pixels[i];
        std::this_thread::sleep_until(next += std::chrono::microseconds(16667));
    }
    printf("%ld, %zu pages\n", ink, recent.size());
}
