// A name service for a server to preload. It knows names that end in ".test", and asks nobody about them.
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int Resolver(const char*, const char*, const struct addrinfo*, struct addrinfo**);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's names are reserved
int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints, struct addrinfo** found) {
  Resolver* const real = (Resolver*)dlsym(RTLD_NEXT, "getaddrinfo");
  if (name == NULL || strstr(name, ".test") == NULL || (hints->ai_flags & AI_NUMERICHOST) != 0) {
    return real(name, service, hints, found);
  }
  // Such a name is answered as the rest of it is, once the file that LU_NAME_GATE names is gone.
  if (strncmp(name, "slow.", strlen("slow.")) == 0) {
    dprintf(STDERR_FILENO, "process %d looks up a slow name\n", (int)getpid());
    const char* const gate = getenv("LU_NAME_GATE");
    while (gate != NULL && access(gate, F_OK) == 0) {
      usleep(10000);
    }
    name += strlen("slow.");
  }
  if (strcmp(name, "source.test") != 0) {
    return EAI_NONAME;
  }
  // The source listens on the second only.
  const int error = real("127.0.0.2", service, hints, found);
  return error != 0 ? error : real("127.0.0.1", service, hints, &(*found)->ai_next);
}
