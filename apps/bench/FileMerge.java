import org.apache.sysds.common.Types.FileFormat;
import org.apache.sysds.common.Types.ValueType;
import org.apache.sysds.runtime.controlprogram.caching.MatrixObject;
import org.apache.sysds.runtime.controlprogram.parfor.ResultMergeLocalFile;
import org.apache.sysds.runtime.meta.MatrixCharacteristics;
import org.apache.sysds.runtime.meta.MetaDataFormat;
import org.apache.sysds.runtime.util.LocalFileUtils;

/** Prints the seconds that SystemDS's file merge takes: ROWS COLUMNS SCRATCH OUT PART... */
public class FileMerge {
  public static void main(String[] arguments) throws Exception {
    long rows = Long.parseLong(arguments[0]);
    long columns = Long.parseLong(arguments[1]);
    LocalFileUtils.createWorkingDirectoryWithUUID(arguments[2]);
    MatrixObject[] parts = new MatrixObject[arguments.length - 4];
    for (int i = 0; i < parts.length; i++) {
      parts[i] = matrix(arguments[4 + i], rows, columns, rows * columns / parts.length);
    }
    MatrixObject original = matrix(arguments[3] + ".original", rows, columns, 0);

    long start = System.nanoTime();
    new ResultMergeLocalFile(original, parts, arguments[3], false).executeSerialMerge();
    System.out.println((System.nanoTime() - start) / 1e9);
    System.exit(0);
  }

  private static MatrixObject matrix(String path, long rows, long columns, long nonzeros) {
    MatrixCharacteristics size = new MatrixCharacteristics(rows, columns, 1000, nonzeros);
    MatrixObject matrix = new MatrixObject(ValueType.FP64, path, new MetaDataFormat(size, FileFormat.BINARY));
    matrix.setHDFSFileExists(true);
    return matrix;
  }
}
