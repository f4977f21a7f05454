// Serves a request every 5 ms. One in 300 also rebuilds an index, which takes 200 ms of CPU time.
#include <time.h>
#include <unistd.h>

void rebuild_index(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
    for (volatile int step = 0; step < 100000; step++) continue;
}

void begin_request(int number) { (void)number; }
void end_request(int number) { (void)number; }

int main(void) {
  for (int number = 1;; number++) {
    begin_request(number);
    if (number % 300 == 0) rebuild_index();
    end_request(number);
    usleep(5000);
  }
}
