# The Fortran libraries. The main Makefile includes this, and makes install-fortran once the C parts are in INTO.

FORTRAN := $(BUILT)/fortran

# Generates and compiles for one ABI, in a folder of its own. The objects do not depend on each other.
define build-fortran
	@"$(BUILT)/mpi-fortran" $(1) "$(FORTRAN)/$(1)"
	@+$(MAKE) -s $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$$(nproc)) -C "$(FORTRAN)/$(1)" \
		-f "$(CURDIR)/mpi-fortran/build.mk" ABI=$(1) FC="$(FC)"
endef

.PHONY: install-fortran install-modules omit-modules install-drop-in-fortran fortran-generator
install-fortran: $(if $(shell command -v $(firstword $(FC) -) 2>/dev/null),install-modules,omit-modules) install-drop-in-fortran

fortran-generator:
	$(CARGO) build --locked --profile $(PROFILE) -p mpi-fortran

# The libraries are all C, so they need no Fortran compiler. With gfortran, there are modules for `mpifort --abi` too.
install-drop-in-fortran: fortran-generator
	$(call build-fortran,mpich)
	$(call build-fortran,openmpi)
	install "$(FORTRAN)/mpich/"*.so.* "$(FORTRAN)/openmpi/"*.so.* "$(INTO)/$(DROP_IN)"
	@if $(FC) --version 2>/dev/null | grep -q 'GNU Fortran'; then for abi in mpich openmpi; do \
		install -D -C -m 644 -t "$(INTO)/include/keel/$$abi" "$(FORTRAN)/$$abi/mpif.h" packaging/mpif-ext.h \
			"$(FORTRAN)/$$abi/"*.mod && \
		install -D -m 644 -t "$(INTO)/$(DROP_IN)/$$abi" "$(FORTRAN)/$$abi/libmpimodules.a" || exit; done; fi

omit-modules:
	@echo "keel: mpifort and the Fortran modules are left out, since there is no compiler '$(FC)'; set FC to one"

install-modules: fortran-generator
	$(call build-fortran,standard)
	install -C -m 644 "$(FORTRAN)/standard/mpif.h" packaging/mpif-ext.h "$(FORTRAN)/standard/"*.mod "$(INTO)/include"
	install "$(FORTRAN)/standard/"*.so.1 "$(INTO)/lib"
	ln -sf libmpifort_abi.so.1 "$(INTO)/lib/libmpifort_abi.so"
