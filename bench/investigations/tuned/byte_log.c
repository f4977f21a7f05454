// A program writes a log.
#include "common.h"

KEEP void log_line(int file, const char *line) {
    while (*line) write(file, line++, 1);
}
int main(void) {
    int file = open("app.log", O_CREAT | O_WRONLY, 0644);
    REPEAT(25000) log_line(file, "request served in good time\n");
}
