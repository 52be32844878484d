/* Preloaded into every JVM of the sandbox, so that its servers serve their owner alone.
 *
 * Without Kerberos, Hadoop believes whatever name a client gives, and some of its servers bind
 * every interface whatever they are told. So a wildcard bind becomes a loopback one, and a
 * connection is accepted only if the kernel says that our own account holds its other end.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ADDRESS_TEXT 40

typedef union {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  struct sockaddr_storage room;
} address;

static void describe(const address* end, __be32 host[4], __be16* port) {
  if (end->any.sa_family == AF_INET) {
    memcpy(host, &end->v4.sin_addr, 4);
    *port = end->v4.sin_port;
  } else {
    memcpy(host, &end->v6.sin6_addr, 16);
    *port = end->v6.sin6_port;
  }
}

enum verdict { STRANGER, OWNER, UNKNOWN };

/*
 * Decides from a socket's details whether it is our account's. A socket that was closed already has
 * no inode, and is reported as root's.
 */
static enum verdict judge(unsigned long inode, unsigned state, uid_t account) {
  return inode && state != TCP_LISTEN && account == geteuid() ? OWNER : STRANGER;
}

static enum verdict ask_inet_diag(const address* ours, const address* theirs) {
  struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
  } query = {
      {.nlmsg_len = sizeof query, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
      {.sdiag_family = ours->any.sa_family,
       .sdiag_protocol = IPPROTO_TCP,
       .idiag_states = ~0u,
       .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
  };
  describe(theirs, query.body.id.idiag_src, &query.body.id.idiag_sport);
  describe(ours, query.body.id.idiag_dst, &query.body.id.idiag_dport);

  struct {
    struct nlmsghdr header;
    struct inet_diag_msg body;
    char attributes[1024];
  } reply;
  int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0) return UNKNOWN;
  int answered =
      send(kernel, &query, sizeof query, 0) == sizeof query &&
      recv(kernel, &reply, sizeof reply, 0) >= (ssize_t)NLMSG_LENGTH(sizeof reply.body) &&
      reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
  close(kernel);
  if (!answered) return UNKNOWN;
  return judge(reply.body.idiag_inode, reply.body.idiag_state, reply.body.idiag_uid);
}

/* Writes an address as /proc/net/tcp or tcp6 does. Returns false if that table cannot hold it. */
static int spell(const address* end, int is_for_tcp6, char text[ADDRESS_TEXT]) {
  __be32 host[4] = {0, 0, htonl(0xffff), 0};
  __be16 port;
  describe(end, end->any.sa_family == AF_INET ? host + 3 : host, &port);
  if (is_for_tcp6) {
    sprintf(text, "%08X%08X%08X%08X:%04X", host[0], host[1], host[2], host[3], ntohs(port));
  } else {
    sprintf(text, "%08X:%04X", host[3], ntohs(port));
  }
  return is_for_tcp6 || (!host[0] && !host[1] && host[2] == htonl(0xffff));
}

/*
 * Looks a connection up in /proc, for a kernel with no inet_diag. It reads a line for each of the
 * machine's sockets.
 */
static enum verdict look_in_table(const address* ours, const address* theirs, int is_tcp6) {
  char our_text[ADDRESS_TEXT], their_text[ADDRESS_TEXT], local[ADDRESS_TEXT], remote[ADDRESS_TEXT];
  if (!spell(ours, is_tcp6, our_text) || !spell(theirs, is_tcp6, their_text)) return UNKNOWN;
  FILE* table = fopen(is_tcp6 ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
  if (!table) return UNKNOWN;
  enum verdict verdict = UNKNOWN;
  char line[512];
  while (verdict == UNKNOWN && fgets(line, sizeof line, table)) {
    unsigned state, account;
    unsigned long inode;
    int fields = sscanf(line, "%*s %39s %39s %X %*s %*s %*s %u %*s %lu", local, remote, &state,
                        &account, &inode);
    if (fields == 5 && !strcmp(local, their_text) && !strcmp(remote, our_text))
      verdict = judge(inode, state, account);
  }
  fclose(table);
  return verdict;
}

static int peer_is_owner(int connection) {
  address ours, theirs;
  socklen_t our_size = sizeof ours, their_size = sizeof theirs;
  if (getsockname(connection, &ours.any, &our_size)) return 0;
  if (ours.any.sa_family != AF_INET && ours.any.sa_family != AF_INET6) return 1;
  if (getpeername(connection, &theirs.any, &their_size)) return 0;
  enum verdict verdict = ask_inet_diag(&ours, &theirs);
  /* Read each table three times, since a reader may miss a line while other sockets come and go. */
  for (int look = 0; verdict == UNKNOWN && look < 6; look++)
    verdict = look_in_table(&ours, &theirs, look % 2);
  return verdict == OWNER;
}

int accept4(int server, struct sockaddr* peer, socklen_t* size, int flags) {
  int (*real)(int, struct sockaddr*, socklen_t*, int) = dlsym(RTLD_NEXT, "accept4");
  for (;;) {
    int connection = real(server, peer, size, flags);
    if (connection < 0 || peer_is_owner(connection)) return connection;
    close(connection);
  }
}

int accept(int server, struct sockaddr* peer, socklen_t* size) {
  return accept4(server, peer, size, 0);
}

int bind(int socket, const struct sockaddr* wanted, socklen_t size) {
  int (*real)(int, const struct sockaddr*, socklen_t) = dlsym(RTLD_NEXT, "bind");
  int type = 0;
  socklen_t type_size = sizeof type;
  address chosen = {0};
  getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &type_size);
  if (type != SOCK_STREAM || size > sizeof chosen) return real(socket, wanted, size);
  memcpy(&chosen, wanted, size);
  if (chosen.any.sa_family == AF_INET && chosen.v4.sin_addr.s_addr == htonl(INADDR_ANY))
    chosen.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (chosen.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&chosen.v6.sin6_addr))
    chosen.v6.sin6_addr = in6addr_loopback;
  return real(socket, &chosen.any, size);
}
