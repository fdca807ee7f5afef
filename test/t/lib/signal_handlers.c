// Shows a backend's signal handlers to SQL.
#include "postgres.h"
// The server wants the header above first.
#include <signal.h>

#include "fmgr.h"
#include "lib/stringinfo.h"

PG_MODULE_MAGIC;

// Returns a line for each signal, with its handler, its flags and whether it is blocked.
PG_FUNCTION_INFO_V1(signal_handlers);
Datum signal_handlers(PG_FUNCTION_ARGS) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  StringInfoData lines;
  initStringInfo(&lines);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0) {
      appendStringInfo(&lines, "%d %p %d %d\n", number, (void*)action.sa_handler, action.sa_flags,
                       sigismember(&blocked, number));
    }
  }
  PG_RETURN_CSTRING(lines.data);
}

static void do_nothing(int number) {}

// Does what the extension must not.
PG_FUNCTION_INFO_V1(take_cancel_signal);
Datum take_cancel_signal(PG_FUNCTION_ARGS) {
  signal(SIGINT, do_nothing);
  PG_RETURN_VOID();
}
