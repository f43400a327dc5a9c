# Builds, installs, tests and measures Keel MPI. It needs cargo, make and a C compiler.

PREFIX ?= /usr/local
CARGO ?= cargo
# PROFILE=dev builds quickly, for work on the library.
PROFILE ?= release
BUILT := $(or $(CARGO_TARGET_DIR),target)/$(PROFILE:dev=debug)
# An installation inside the checkout, for the demo, the tests and the benchmarks.
STAGE := $(CURDIR)/build/stage
# The libraries that stand in for those of other MPIs, out of the way of every search path.
DROP_IN := lib/keel
# Make's own default is f77.
ifeq ($(origin FC),default)
FC := gfortran
endif

.PHONY: all install stage dist demo check test test-units test-mpi test-native bench lint clean
.NOTPARALLEL:

all:
	$(CARGO) build --locked --profile $(PROFILE) -p mpi-capi-standard -p mpi-capi-mpich -p mpi-capi-openmpi \
		-p mpi-tools -p mpi-table -p keel-info
	@mkdir -p "$(BUILT)/mpich" "$(BUILT)/openmpi"
	"$(BUILT)/mpi-table" mpich >"$(BUILT)/mpich/mpi.h"
	"$(BUILT)/mpi-table" openmpi >"$(BUILT)/openmpi/mpi.h"
	$(CC) -O1 -fexceptions -fPIC -shared $(CFLAGS) -I"$(BUILT)/openmpi" mpi-capi/openmpi/cxx/*.c $(LDFLAGS) \
		"$(BUILT)/libmpi_openmpi.so" -Wl,-soname,libmpi_cxx.so.40,-z,nodelete,--enable-new-dtags,-rpath,'$$ORIGIN' \
		-o "$(BUILT)/openmpi/libmpi_cxx.so.40"
	$(CC) -O1 -ffreestanding -fno-stack-protector -fvisibility=hidden -fPIC -shared -nostartfiles mpi-capi/audit/*.c \
		-Wl,--as-needed -o "$(BUILT)/libkeel_audit.so"

-include mpi-fortran/install.mk

# Files are replaced, never overwritten, so that running jobs keep theirs.
define install-into
	install -d "$(1)/bin" "$(1)/include" "$(1)/$(DROP_IN)"
	install -C "$(BUILT)/mpiexec" "$(BUILT)/mpicc" "$(BUILT)/keel-info" "$(1)/bin"
	"$(BUILT)/mpi-table" >"$(BUILT)/mpi.h"
	install -D -C -m 644 -t "$(1)/include/keel/mpich" "$(BUILT)/mpich/mpi.h" packaging/mpi-ext.h
	install -D -C -m 644 -t "$(1)/include/keel/openmpi" "$(BUILT)/openmpi/mpi.h" packaging/mpi-ext.h
	install -C -m 644 "$(BUILT)/mpi.h" packaging/mpi-ext.h "$(1)/include"
	install "$(BUILT)/libmpi_abi.so" "$(1)/lib/libmpi_abi.so.1"
	install "$(BUILT)/libmpi_mpich.so" "$(1)/$(DROP_IN)/libmpi.so.12"
	install "$(BUILT)/libmpi_openmpi.so" "$(1)/$(DROP_IN)/libmpi.so.40"
	install "$(BUILT)/openmpi/libmpi_cxx.so.40" "$(BUILT)/libkeel_audit.so" "$(1)/$(DROP_IN)"
	install -C -m 644 mpi-capi/audit/valgrind.supp "$(1)/$(DROP_IN)"
	$(if $(wildcard mpi-fortran/install.mk),+$(MAKE) --no-print-directory install-fortran INTO="$(1)" FC="$(FC)")
	packaging/complete "$(1)" "$(FC)"
endef

# Some shells leave the tilde of `PREFIX=~/keel` to us.
install: all
	$(call install-into,$(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(PREFIX)))

stage: all
	@$(call install-into,$(STAGE))

# A tarball, a wheel, a conda package and a .deb, in dist/. This also needs Python 3.
dist: all
	rm -rf build/dist
	@$(call install-into,$(CURDIR)/build/dist)
	packaging/keel_dist.py build/dist dist
	packaging/conda/pack build/dist dist
	packaging/debian/pack build/dist dist

demo: stage
	"$(STAGE)/bin/mpicc" -O2 examples/heat.c -o build/heat -lm
	"$(STAGE)/bin/mpiexec" -n 4 build/heat build/heat.png

# The quick loop: the linters, and the most telling tests on a build that is not optimised and has a stage of its own.
check: lint test-units
	$(MAKE) --no-print-directory test-mpi PROFILE=dev STAGE="$(CURDIR)/build/check" PARTS=quick

test: test-units test-mpi test-native

# Every crate but those that the next two test.
test-units:
	@.ci/install --if-allowed
	$(CARGO) test --locked -q --workspace --exclude mpi-tests --exclude '*-safe' --exclude '*-sys'
	mpi-core/check
	mpi-tools/check

test-mpi: stage
	@.ci/install --if-allowed
	KEEL_TEST_PREFIX="$(STAGE)" KEEL_TEST_BUILT="$(BUILT)" tests/check $(PARTS)

test-native:
	@.ci/install --if-allowed
	.ci/together ofi-safe/check 'hwloc-safe/check && portals-safe/check && pmix-safe/check && gpu-safe/check'

lint:
	@.ci/install --if-allowed
	.ci/lint

bench: stage
	bench/report --prefix "$(STAGE)"

clean:
	$(CARGO) clean
	rm -rf build dist
