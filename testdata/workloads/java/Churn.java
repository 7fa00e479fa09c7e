import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Loads, runs and drops one class after another, alike but for their names, so that each takes the metadata and the code
 * addresses of an earlier one. Each runs on a thread of its own name, and is logged as "NAME START END" by System.nanoTime,
 * which is CLOCK_MONOTONIC.
 */
public class Churn {
    static final int CLASSES_PER_COLLECTION = 8;

    static class Loader extends ClassLoader {
        Class<?> define(String name, byte[] bytes) {
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] file = Files.readAllBytes(Paths.get(Churn.class.getResource("Job000000.class").toURI()));
        String template = new String(file, StandardCharsets.ISO_8859_1);
        Lifetime.ready(args);
        for (int n = 1; Lifetime.goesOn(); n++) {
            runOnce(String.format("Job%06d", n), template);
            if (n % CLASSES_PER_COLLECTION == 0) {
                System.gc();
            }
        }
    }

    static void runOnce(String name, String template) throws Exception {
        byte[] bytes = template.replace("Job000000", name).getBytes(StandardCharsets.ISO_8859_1);
        long start = System.nanoTime();
        Runnable job = (Runnable) new Loader().define(name, bytes).getConstructor().newInstance();
        Thread thread = new Thread(job, name);
        thread.start();
        thread.join();
        System.out.println(name + " " + start + " " + System.nanoTime());
    }
}
