// Prints shipping labels, asking two helper processes over pipes for each one.
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
struct helper { int to, from; };
NOINLINE static long weight_class(long parcel) { return parcel % 7; }
NOINLINE static long match_postcode(long parcel) {
    static int served;
    if (++served % 4 == 0) usleep(60000); // stay under a request quota
    return 10000 + parcel * 37 % 80000;
}
static struct helper start_helper(const char *name, long (*answer)(long)) {
    int in[2], out[2];
    if (pipe(in) || pipe(out)) _exit(1);
    if (!fork()) {
        prctl(PR_SET_NAME, name);
        for (long v; read(in[0], &v, sizeof v) > 0 && v >= 0;) {
            v = answer(v);
            if (write(out[1], &v, sizeof v) < 0) break;
        }
        _exit(0);
    }
    close(in[0]);
    close(out[1]);
    return (struct helper){in[1], out[0]};
}
static inline __attribute__((always_inline)) long ask(struct helper h, long v) {
    if (write(h.to, &v, sizeof v) < 0 || read(h.from, &v, sizeof v) < 0) _exit(1);
    return v;
}
NOINLINE static long lookup_tariff(struct helper h, long parcel) { return 300 + 50 * ask(h, parcel); }
NOINLINE static long resolve_address(struct helper h, long parcel) { return ask(h, parcel) % 100000; }
int main(void) {
    struct helper tariffs = start_helper("tariffd", weight_class);
    struct helper geocoder = start_helper("geocoder", match_postcode);
    FILE *out = fopen("labels.txt", "w");
    for (long parcel = 0; parcel < 200; parcel++) {
        long price = lookup_tariff(tariffs, parcel);
        fprintf(out, "%ld %ld %ld\n", parcel, price, resolve_address(geocoder, parcel));
    }
    fclose(out);
    long end = -1;
    if (write(tariffs.to, &end, sizeof end) < 0 || write(geocoder.to, &end, sizeof end) < 0) return 1;
    while (wait(NULL) > 0) {}
}
