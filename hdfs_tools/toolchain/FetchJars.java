import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.execution.MavenSession;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResult;

/**
 * Makes Maven fetch the jars in wanted.txt, all at once, with the user's mirrors and proxies.
 * Working out that list again would read hundreds of POMs, one after the other.
 */
public final class FetchJars extends AbstractMavenLifecycleParticipant {
  @Override
  public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
    try {
      trustAlso(Path.of(System.getProperty("system.certificates")));
      List<ArtifactRequest> wanted = new ArrayList<>();
      for (String name : Files.readAllLines(Path.of("wanted.txt"))) {
        wanted.add(
            new ArtifactRequest(
                new DefaultArtifact(name),
                session.getTopLevelProject().getRemoteProjectRepositories(),
                null));
      }
      RepositorySystem resolver = session.getContainer().lookup(RepositorySystem.class);
      for (ArtifactResult result :
          resolver.resolveArtifacts(session.getRepositorySession(), wanted)) {
        Path jar = result.getArtifact().getFile().toPath();
        Files.copy(jar, Path.of("../lib").resolve(jar.getFileName()));
      }
    } catch (Exception failure) {
      throw new MavenExecutionException(
          failure.getCause() == null ? failure.toString() : failure.getCause().getMessage(),
          failure);
    }
  }

  /**
   * Adds a bundle of certificates, since a downloaded JDK does not know the one of a school's
   * mirror.
   */
  private static void trustAlso(Path bundle) throws Exception {
    if (!Files.isRegularFile(bundle)) {
      return;
    }
    TrustManagerFactory usual =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    usual.init((KeyStore) null);
    List<Certificate> trusted =
        new ArrayList<>(
            List.of(((X509TrustManager) usual.getTrustManagers()[0]).getAcceptedIssuers()));
    try (InputStream in = Files.newInputStream(bundle)) {
      trusted.addAll(CertificateFactory.getInstance("X.509").generateCertificates(in));
    }
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    for (Certificate certificate : trusted) {
      store.setCertificateEntry("trusted-" + store.size(), certificate);
    }
    try (OutputStream out = Files.newOutputStream(Path.of("trusted.jks"))) {
      store.store(out, new char[0]);
    }
    System.setProperty("javax.net.ssl.trustStore", "trusted.jks");
    System.clearProperty("javax.net.ssl.trustStorePassword");
  }
}
