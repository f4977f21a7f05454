// A program keeps a journal.
#include "common.h"

KEEP void append_record(int file) {
    write(file, "one small record\n", 17);
    fsync(file);
}
int main(void) {
    int file = open("journal.dat", O_CREAT | O_WRONLY, 0644);
    for (time_t end = time(0) + 3; time(0) < end;) append_record(file);
}
