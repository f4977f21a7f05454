// Fits sensor curves and prints them as a C header.
#include <stdio.h>
__attribute__((noinline)) static double fit_sensor(int sensor) {
    double x = 1;
    for (int i = 0; i < 6000000; i++) x = 0.5 * (x + (sensor + 2 + i % 3) / x);
    return x;
}
int main(void) {
    puts("static const double calibration[] = {");
    for (int sensor = 0; sensor < 64; sensor++) printf("%f,\n", fit_sensor(sensor));
    puts("};");
}
