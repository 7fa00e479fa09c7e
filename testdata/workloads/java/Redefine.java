import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Is its own agent, and redefines a hot class every 100 ms. It collects garbage now and then, so that the old methods are
 * freed and new ones take their addresses. Each method runs on a thread of its own name.
 */
public class Redefine {
    static Instrumentation instrumentation;
    static long sink;

    static class Hot {
        static void alpha() {
            for (int i = 0; i < 8000; i++) {
                sink += alphaStep(i);
            }
        }

        static long alphaStep(long x) {
            for (int i = 0; i < 2000; i++) {
                x = x * 6364136223846793005L + (x >>> 17);
            }
            return x;
        }

        static void beta() {
            for (int i = 0; i < 8000; i++) {
                sink += betaStep(i);
            }
        }

        static long betaStep(long x) {
            for (int i = 0; i < 2000; i++) {
                x = x * 6364136223846793005L + (x >>> 17);
            }
            return x;
        }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get(Redefine.class.getResource("Redefine$Hot.class").toURI()));
        Thread redefiner = new Thread(() -> {
            try {
                for (int n = 1; ; n++) {
                    Thread.sleep(100);
                    instrumentation.redefineClasses(new ClassDefinition(Hot.class, bytes));
                    if (n % 5 == 0) {
                        System.gc();
                    }
                }
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        }, "redefiner");
        redefiner.setDaemon(true);
        redefiner.start();
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            runOnce(new Thread(Hot::alpha, "alpha"));
            runOnce(new Thread(Hot::beta, "beta"));
        }
    }

    static void runOnce(Thread thread) throws InterruptedException {
        thread.start();
        thread.join();
    }
}
