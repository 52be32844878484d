package pydoopjobs;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFilePermissions;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The local file system, without the `chmod` process that Hadoop starts for each new file when it
 * lacks its native library.
 */
public final class LocalFiles extends LocalFileSystem {
  public LocalFiles() {
    super(
        new RawLocalFileSystem() {
          @Override
          public void setPermission(Path file, FsPermission mode) throws IOException {
            String bits =
                mode.getUserAction().SYMBOL
                    + mode.getGroupAction().SYMBOL
                    + mode.getOtherAction().SYMBOL;
            Files.setPosixFilePermissions(
                pathToFile(file).toPath(), PosixFilePermissions.fromString(bits));
          }
        });
  }
}
