// Imports product listings through a reader, a merger and a progress thread.
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>
struct Listing { std::string sku; long price; };
using Batch = std::vector<Listing>;
static std::mutex queue_mutex;
static std::condition_variable queue_changed;
static std::deque<Batch> queue;
static std::atomic<bool> done;
static std::atomic<long> merged;
struct Catalog {
    std::vector<Listing> items;
    __attribute__((noinline)) void upsert(const Listing &l) {
        for (auto &item : items)
            if (item.sku == l.sku) { item.price = l.price; return; }
        items.push_back(l);
    }
};
static void read_feed() {
    for (int b = 0; b <= 90; b++) {
        Batch batch;
        for (long i = 0; b < 90 && i < 500; i++) {
            char sku[32];
            snprintf(sku, sizeof sku, "SKU-%08ld", (b * 500 + i) * 7919 % 40009);
            batch.push_back({sku, i});
        }
        std::unique_lock<std::mutex> g(queue_mutex);
        queue_changed.wait(g, [] { return queue.size() < 4; });
        queue.push_back(std::move(batch));
        queue_changed.notify_all();
    }
}
static Batch next_batch() {
    std::unique_lock<std::mutex> g(queue_mutex);
    queue_changed.wait(g, [] { return !queue.empty(); });
    Batch batch = std::move(queue.front());
    queue.pop_front();
    queue_changed.notify_all();
    return batch;
}
static void show_progress() {
    while (!done) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        fprintf(stderr, "\r%ld", merged.load());
    }
}
int main() {
    Catalog catalog;
    std::thread reader(read_feed), progress(show_progress);
    for (Batch b; !(b = next_batch()).empty(); merged += b.size())
        for (auto &l : b) catalog.upsert(l);
    done = true;
    reader.join();
    progress.join();
    printf("\n%zu listings\n", catalog.items.size());
}
