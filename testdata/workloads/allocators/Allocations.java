import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Allocations whose bytes are known. Allocations MODE NUMBER [LARGE] talks as mallocs.c does. */
public class Allocations {
    static volatile Object sink;
    static final List<ByteBuffer> kept = new ArrayList<>();

    /** It takes 32 bytes. */
    static final class Point {
        long x, y;
        int z;
    }

    static void seventy(int bytes) {
        sink = new byte[bytes - 16];
    }

    static void twenty() {
        for (int i = 0; i < 125; i++) sink = new Point();
    }

    static void ten() {
        sink = new long[(4000 - 16) / 8];
    }

    /** The order is random, so that no pattern keeps step with the JVM's buffers. */
    static void split(long megabytes, int large) {
        Random random = new Random(1);
        double larges = 0.7 / large, all = larges + 0.3 / 4000;
        for (long calls = (long) (megabytes * 1e6 * all); calls > 0; calls--) {
            double choice = random.nextDouble() * all;
            if (choice < larges) seventy(large);
            else if (choice < larges + 0.2 / 4000) twenty();
            else ten();
        }
    }

    static void leaksBuffers(long megabytes) {
        for (int i = 0; i < megabytes; i++) kept.add(ByteBuffer.allocateDirect(1000000));
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        if (args[0].equals("split")) split(Long.parseLong(args[1]), Integer.parseInt(args[2]));
        else leaksBuffers(Long.parseLong(args[1]));
        System.out.println("done");
        System.in.read();
    }
}
