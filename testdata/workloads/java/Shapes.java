import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Collections;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

/**
 * Runs through the kinds of frame that are hard to unwind. Every method has one possible caller, so a frame that is
 * skipped or made up shows. With "virtual" as args[1], it runs on a virtual thread.
 */
public class Shapes {
    interface Shape {
        long area(long x);
    }

    static class Square implements Shape {
        public long area(long x) { return x * x; }
    }

    static class Strip extends Square {
        public long area(long x) { return x + 1; }
    }

    static class Point extends Square {
        public long area(long x) { return x ^ 5; }
    }

    static final Square[] SHAPES = {new Square(), new Strip(), new Point(), new Strip()};
    static final byte[] BYTES = new byte[8192];
    static final BigInteger BIG = BigInteger.ONE.shiftLeft(1500).subtract(BigInteger.TEN);
    static String text = String.join("", Collections.nCopies(20, "abcdefg")), word = "gab!";
    static MethodHandle handle;
    static Object[] kept = new Object[64];
    static long sink;

    // Calls so short that most samples fall in prologues, epilogues and dispatch stubs.
    static void dispatch() {
        for (int i = 0; i < 20_000; i++) {
            sink += ((Shape) SHAPES[i & 3]).area(i) + SHAPES[(i + 1) & 3].area(i);
        }
    }

    static void outer() {
        sink += middle(sink);
    }

    static long middle(long x) {
        return 計算𝛑(x) + 1;
    }

    static long 計算𝛑(long x) {
        for (int i = 0; i < 50_000; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    static void lambdas() {
        LongUnaryOperator twice = x -> underLambda(x);
        sink += twice.applyAsLong(sink);
    }

    static long underLambda(long x) {
        for (int i = 0; i < 50_000; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    static void handles() throws Throwable {
        for (int i = 0; i < 10_000; i++) {
            sink += (long) handle.invokeExact((long) i);
        }
    }

    static long underHandle(long x) {
        return x * 3;
    }

    static void intrinsics() throws Exception {
        System.arraycopy(BYTES, 0, BYTES, 4096, 4096);
        CRC32 crc = new CRC32();
        crc.update(BYTES);
        sink += crc.getValue() + MessageDigest.getInstance("SHA-256").digest(BYTES)[0] + BIG.multiply(BIG.negate()).bitLength();
        for (int i = 0; i < 500; i++) {
            sink += (long) Math.pow(Math.sin(i), 3.5) + System.nanoTime() + text.indexOf(word);
        }
    }

    static void allocates() {
        for (int i = 0; i < 500; i++) {
            kept[i & 63] = new long[2][i & 127];
        }
    }

    static void catches() {
        for (int i = 0; i < 20; i++) {
            try {
                fails(i);
            } catch (IllegalStateException e) {
                sink++;
            }
        }
    }

    static void fails(int i) {
        if (i >= 0) {
            throw new IllegalStateException();
        }
    }

    static void turn() throws Throwable {
        dispatch(); // the call of dispatch
        outer();
        lambdas();
        handles();
        intrinsics();
        allocates();
        catches();
    }

    static void loop() {
        try {
            while (Lifetime.goesOn()) {
                turn();
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws Throwable {
        handle = MethodHandles.lookup().findStatic(Shapes.class, "underHandle", MethodType.methodType(long.class, long.class));
        turn(); // loads the classes
        Lifetime.ready(args);
        if (args.length > 1 && args[1].equals("virtual")) {
            Runnable loop = Shapes::loop;
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, loop)).join();
        } else {
            loop();
        }
    }
}
