package shop;

import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;

/** A training run as large as a real server's: it loads the first N classes of the JDK. */
public class Large {
    public static void main(String[] args) throws Exception {
        Path modules = FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules");
        try (var files = Files.walk(modules)) {
            files.filter(f -> f.toString().endsWith(".class")).sorted().limit(Long.parseLong(args[0])).forEach(f -> {
                String name = f.subpath(2, f.getNameCount()).toString().replace(".class", "").replace('/', '.');
                try {
                    Class.forName(name, false, Large.class.getClassLoader());
                } catch (ClassNotFoundException | LinkageError notInThisModuleGraph) {
                    // The others are enough.
                }
            });
        }
    }
}
