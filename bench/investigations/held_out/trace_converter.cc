// Converts two binary sensor traces to text, one thread for each.
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <fcntl.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
struct Decoder {
    int fd;
    NOINLINE bool next_varint(uint64_t &value) {
        value = 0;
        for (int shift = 0; shift < 63; shift += 7) {
            unsigned char byte;
            if (read(fd, &byte, 1) != 1) return false;
            value |= uint64_t(byte & 127) << shift;
            if (byte < 128) break;
        }
        return true;
    }
};
NOINLINE void emit_window(FILE *out, long index, uint64_t sum) {
    fprintf(out, "%ld,%lu\n", index, sum);
}
static void convert(std::string name) {
    Decoder decoder{open((name + ".bin").c_str(), O_RDONLY)};
    FILE *out = fopen((name + ".csv").c_str(), "w");
    uint64_t value, sum = 0;
    for (long n = 1; decoder.next_varint(value); n++) {
        sum += value;
        if (n % 64 == 0) { emit_window(out, n / 64, sum); sum = 0; }
    }
    fclose(out);
    close(decoder.fd);
}
int main() {
    std::thread a(convert, "pressure"), b(convert, "vibration");
    a.join();
    b.join();
}
