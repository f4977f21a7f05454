import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.zip.Deflater;

/** Spends its time 60/30/10 in three methods: a loop, a recursion and a call into C. Its argument is in seconds. */
public class Split {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final byte[] BLOCK = new byte[20_000];
    static volatile long sink;

    static long after(double seconds) {
        return THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
    }

    static void count(long until) {
        while (THREADS.getCurrentThreadCpuTime() < until) {
            for (long step = 0; step < 20_000; step++) sink += step;
        }
    }

    static void sixty(double seconds) {
        count(after(seconds));
    }

    static void thirty(double seconds, int depth) {
        if (depth > 0) thirty(seconds, depth - 1);
        else count(after(seconds));
    }

    static void ten(double seconds) {
        for (long until = after(seconds); THREADS.getCurrentThreadCpuTime() < until; ) {
            Deflater deflater = new Deflater();
            deflater.setInput(BLOCK);
            deflater.finish();
            deflater.deflate(new byte[1000]);
            deflater.end();
        }
    }

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[0]);
        for (int round = 0; round < 10; round++) {
            sixty(0.06 * seconds);
            thirty(0.03 * seconds, 20);
            ten(0.01 * seconds);
        }
    }
}
