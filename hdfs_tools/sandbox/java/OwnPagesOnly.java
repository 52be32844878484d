package pydoopjobs.sandbox;

import static io.netty.handler.codec.http.HttpResponseStatus.FORBIDDEN;
import static io.netty.handler.codec.http.HttpResponseStatus.OK;
import static io.netty.handler.codec.http.HttpVersion.HTTP_1_1;

import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.util.AttributeKey;
import io.netty.util.ReferenceCountUtil;
import java.io.IOException;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.FilterConfig;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.http.FilterContainer;
import org.apache.hadoop.http.FilterInitializer;
import org.apache.hadoop.http.lib.StaticUserWebFilter;

/**
 * Keeps other sites that are open in the user's browser away from Hadoop's web servers. The servers
 * can run code and have no password, and owner_only.c sees the browser as the owner.
 */
public final class OwnPagesOnly extends FilterInitializer {
  private static final String LOOPBACK = "(?i:localhost|127\\.0\\.0\\.1|0\\.0\\.0\\.0)";
  private static final Pattern OWN_HOST = Pattern.compile(LOOPBACK + "(:\\d+)?");

  static volatile long lastServed;

  /** Returns settings with which Hadoop's web servers check each request. */
  static Configuration guarded(Configuration conf) {
    conf.setStrings(
        "hadoop.http.filter.initializers",
        OwnPagesOnly.class.getName(),
        StaticUserWebFilter.class.getName());
    conf.set("dfs.datanode.httpserver.filter.handlers", ForDataNode.class.getName());
    return conf;
  }

  @Override
  public void initFilter(FilterContainer server, Configuration conf) {
    server.addGlobalFilter("own pages only", ForJetty.class.getName(), Map.of());
  }

  /**
   * Returns whether a request comes from the server's pages, or from those on `friendlyPort` if
   * that is not null.
   */
  private static boolean isOwn(UnaryOperator<String> header, String friendlyPort) {
    String host = header.apply("Host");
    if (host != null && !OWN_HOST.matcher(host).matches()) {
      return false; // The host is another site's name, which that site has pointed at this machine.
    }
    String origin = header.apply("Origin");
    if (origin != null) {
      return origin.equals("http://" + host)
          || (friendlyPort != null && origin.matches("http://" + LOOPBACK + ":" + friendlyPort));
    }
    // A picture or a script on another site's page comes with no Origin. A link is let through.
    String site = header.apply("Sec-Fetch-Site");
    return site == null
        || site.equals("same-origin")
        || site.equals("none")
        || "document".equals(header.apply("Sec-Fetch-Dest"));
  }

  public static final class ForJetty implements Filter {
    @Override
    public void init(FilterConfig config) {}

    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
        throws IOException, ServletException {
      if (isOwn(((HttpServletRequest) request)::getHeader, null)) {
        lastServed = System.currentTimeMillis();
        chain.doFilter(request, response);
      } else {
        ((HttpServletResponse) response).setStatus(HttpServletResponse.SC_FORBIDDEN);
        response.getWriter().println("The sandbox serves only its own pages, at localhost.");
      }
    }

    @Override
    public void destroy() {}
  }

  /**
   * Checks requests to the DataNode, which serves files through Netty, also to the NameNode's file
   * browser.
   */
  @ChannelHandler.Sharable
  public static final class ForDataNode extends ChannelInboundHandlerAdapter {
    private static final AttributeKey<Boolean> ANSWERED = AttributeKey.valueOf("answered");
    private final String nameNodesPort;

    /** Returns the value that Hadoop passes to the constructor. */
    public static String initializeState(Configuration conf) {
      return conf.get("dfs.namenode.http-address").replaceAll(".*:", "");
    }

    public ForDataNode(String nameNodesPort) {
      this.nameNodesPort = nameNodesPort;
    }

    /** Returns our answer to a request, or null if the DataNode should answer it. */
    private FullHttpResponse ownAnswer(HttpRequest request) {
      if (!isOwn(request.headers()::get, nameNodesPort)) {
        return new DefaultFullHttpResponse(HTTP_1_1, FORBIDDEN);
      }
      if (!request.method().name().equals("OPTIONS")) {
        return null;
      }
      // The DataNode would not allow the Content-Type with which the file browser uploads.
      FullHttpResponse allowed = new DefaultFullHttpResponse(HTTP_1_1, OK);
      allowed
          .headers()
          .set("Access-Control-Allow-Origin", request.headers().get("Origin", "null"))
          .set("Access-Control-Allow-Methods", "PUT")
          .set("Access-Control-Allow-Headers", "accept, content-type");
      return allowed;
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
      FullHttpResponse answer =
          message instanceof HttpRequest ? ownAnswer((HttpRequest) message) : null;
      if (answer != null) {
        context.channel().attr(ANSWERED).set(true);
        context.writeAndFlush(answer).addListener(ChannelFutureListener.CLOSE);
      }
      if (context.channel().hasAttr(ANSWERED)) {
        ReferenceCountUtil.release(message);
      } else {
        context.fireChannelRead(message);
      }
    }
  }
}
