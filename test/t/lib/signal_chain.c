// A module that takes over the signal of a cancel and passes it on, as PostGIS has done.
#include "postgres.h"
// The server wants the header above first.
#include <signal.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 180000  // from then on, pqsignal does not return the old handler
static pqsigfunc old_handler;

static void pass_on(int signal) { old_handler(signal); }

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the name that the server looks for
void _PG_init(void) { old_handler = pqsignal(SIGINT, pass_on); }
#endif
