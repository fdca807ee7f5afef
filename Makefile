EXTENSION = lu_population
PG_CONFIG ?= pg_config

top := $(filter-out ./,$(dir $(firstword $(MAKEFILE_LIST))))
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(top)$(EXTENSION).control)

# These install PostgreSQL when it is missing, so they must not need PGXS to start. See docs/contributing.md.
SCRIPT_GOALS = test test-versions test-asserts test-sanitize test-packages test-upgrade lint demo demo-cluster bench dist deb

ifneq ($(filter-out $(SCRIPT_GOALS),$(or $(MAKECMDGOALS),all)),)

MODULE_big = $(EXTENSION)
# Each folder compiles as one unit. Parsing the server's headers once for it makes the build four times faster.
FOLDERS := $(sort $(notdir $(patsubst %/,%,$(dir $(wildcard $(top)src/*/*.cpp)))))
UNITS := $(FOLDERS:%=objects/UnifiedSource-%)
# A second module, which is built only where MariaDB Connector/C is installed.
MARIADB_CONFIG ?= mariadb_config
MARIADB_LIBS := $(shell $(MARIADB_CONFIG) --libs 2>/dev/null)
MYSQL_MODULE = $(EXTENSION)_mysql$(DLSUFFIX)
MYSQL_OBJ = objects/UnifiedSource-source_mysql.o
OBJS := $(filter-out $(MYSQL_OBJ),$(UNITS:=.o))
DATA = $(patsubst $(top)%,%,$(wildcard $(top)src/sql/updates/*.sql))
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
SCRIPTS = src/bin/lu_copy
REGRESS := $(sort $(basename $(notdir $(wildcard $(top)sql/*.sql))))
EXTRA_CLEAN = objects $(MYSQL_MODULE)

PG_CPPFLAGS = -I$(top)src -isystem $(includedir_server) -isystem $(includedir)
PG_CXXFLAGS = -std=c++20 -Wextra -fvisibility-inlines-hidden -fno-semantic-interposition -MMD -MP $(LU_CXXFLAGS)
# Calls within the library then need no lookup when it is loaded.
CXX_LINK = -lstdc++ $(if $(filter linux,$(PORTNAME)),-Xlinker -Bsymbolic-functions)
SHLIB_LINK = -lpq -lcrypto $(CXX_LINK)
# The second module uses the first one's functions and variables, which PostgreSQL 16 and later would hide.
override CXXFLAGS_SL_MODULE =
override with_llvm = no

# PGXS would replace a compiler that the environment names.
ifeq ($(origin CXX),environment)
override CXX := $(CXX)
endif

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's development files are missing: install postgresql-server-dev-NN, or set PG_CONFIG)
endif
include $(PGXS)

has_header = $(shell $(CXX) $(CPPFLAGS) -E -include $(1) -x c++ /dev/null >/dev/null 2>&1 && echo yes)
# src/target_files/gzip.cpp uses those that are installed.
GZIP_LIBS := $(if $(call has_header,zlib.h),-lz $(if $(call has_header,libdeflate.h),-ldeflate))
SHLIB_LINK += $(GZIP_LIBS)

# PGXS comes with Debian's client package, so finding it says nothing about the headers.
ifneq ($(MAKECMDGOALS),clean)
ifeq ($(wildcard $(shell $(PG_CONFIG) --includedir-server)/postgres.h),)
$(error PostgreSQL's server headers are missing: install postgresql-server-dev-$(MAJORVERSION), or set PG_CONFIG)
endif
ifeq ($(wildcard $(includedir)/libpq-fe.h),)
$(error libpq's headers are missing: install libpq-dev, or set PG_CONFIG)
endif
ifeq ($(call has_header,openssl/opensslv.h),)
$(error The compiler $(CXX) or OpenSSL's headers are missing: install g++ and libssl-dev)
endif
endif

# A build in another folder takes the sources from the checkout, and none of its objects.
srcdir := $(srcdir)
VPATH =
vpath %.control $(top)
vpath src/sql/updates/% $(top)

$(DATA_built): $(sort $(wildcard $(top)src/sql/*.sql))
	cat $^ </dev/null >$@

# A folder changes when a file is added to it or removed. The name lets clang's analyzer look into the included files.
$(UNITS:=.cpp): objects/UnifiedSource-%.cpp: $(top)src/% objects/for-$(MAJORVERSION)
	@printf '#include "$*/%s"  // NOLINT(bugprone-suspicious-include)\n' $(sort $(notdir $(wildcard $</*.cpp))) >$@

# Objects for one major version of PostgreSQL are useless for another.
objects/for-$(MAJORVERSION):
	@rm -rf objects && mkdir objects && touch $@

# Installing one of these libraries later takes effect with the next make.
GZIP_STAMP = objects/gzip$(subst $() ,,$(GZIP_LIBS)).stamp
objects/UnifiedSource-target_files.o: $(GZIP_STAMP)
$(GZIP_STAMP): objects/for-$(MAJORVERSION)
	@rm -f objects/gzip*.stamp && touch $@
	$(if $(GZIP_LIBS),,@echo "lu.unload will write no gzip: install zlib1g-dev and libdeflate-dev to build that")

# The two modules check that they are of one release.
VERSIONED_OBJS = $(MYSQL_OBJ) objects/UnifiedSource-source.o
$(VERSIONED_OBJS): $(top)$(EXTENSION).control
$(VERSIONED_OBJS): override CPPFLAGS += -DLU_VERSION='"$(EXTVERSION)"'
$(MYSQL_OBJ): override CPPFLAGS += $(patsubst -I%,-isystem %,$(shell $(MARIADB_CONFIG) --include))

$(MYSQL_MODULE): $(MYSQL_OBJ)
	$(CC) $(CFLAGS) -shared -o $@ $< $(LDFLAGS) $(LDFLAGS_SL) $(MARIADB_LIBS) $(CXX_LINK) \
	  $(if $(filter darwin,$(PORTNAME)),-undefined dynamic_lookup)

.PHONY: unified-sources mysql-module install-mysql-module uninstall-mysql-module
unified-sources: $(UNITS:=.cpp)
all: mysql-module
install: install-mysql-module
uninstall: uninstall-mysql-module

ifeq ($(MARIADB_LIBS),)
mysql-module:
	@echo "MySQL and MariaDB sources are left out: install libmariadb-dev, or set MARIADB_CONFIG, to build them"
# One from an earlier build would not fit.
install-mysql-module: uninstall-mysql-module
else
mysql-module: $(MYSQL_MODULE)
install-mysql-module: $(MYSQL_MODULE) installdirs
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'
endif

uninstall-mysql-module:
	rm -f '$(DESTDIR)$(pkglibdir)/$(MYSQL_MODULE)'

-include $(UNITS:=.d)

endif

.PHONY: $(SCRIPT_GOALS)
export JOBS ?= $(shell nproc)

test:
	@test/packages.sh test
	@test/run.sh $(TESTS)

test-versions test-asserts: export LU_FORBID_SKIPS = 1

test-versions:
	@test/packages.sh every-test
	@test/run.sh $(TESTS)
	@for version in 16 17 18; do \
	  echo "PostgreSQL $$version"; test/conda.sh postgresql=$$version test/run.sh $(or $(TESTS),server) || exit; \
	done

test-asserts:
	@test/packages.sh asserts
	@test/asserts.sh test/run.sh $(or $(TESTS),server)

test-sanitize:
	@test/packages.sh test
	@test/sanitize.sh test/run.sh $(TESTS)

test-packages:
	@test/packages.sh deb
	@test/package.sh dist
	@test/package.sh deb

test-upgrade:
	@test/packages.sh test
	@test/upgrade.sh

lint:
	@test/packages.sh lint
	@test/lint.sh $(FILES)

demo:
	@test/packages.sh demo
	@test/demo/run.sh $(if $(PSQL),--psql)

demo-cluster:
	@test/packages.sh demo-cluster
	@test/demo/cluster.sh $(if $(PSQL),--psql)

bench:
	@test/packages.sh bench
	@test/bench/run.sh $(SECTIONS)

dist:
	git archive --format=zip --prefix=$(EXTENSION)-$(EXTVERSION)/ --output=$(EXTENSION)-$(EXTVERSION).zip HEAD

# In a copy, because the build rewrites debian/ and leaves its results beside the source folder.
deb:
	@test/packages.sh deb
	rm -rf build/deb && mkdir -p build/deb/source
	cp -R Makefile $(EXTENSION).control README.md CHANGELOG.md debian docs src build/deb/source
	cd build/deb/source && export PG_SUPPORTED_VERSIONS=$$($(PG_CONFIG) --version | grep -oE '[0-9]+' | head -1) && \
	  pg_buildext updatecontrol && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign --jobs=$(JOBS)
	mv build/deb/*-lu-population_*.deb .
