# Builds the Fortran library of one ABI, in the folder that holds its generated sources.
#
#   ABI          standard, mpich or openmpi
#   FC           the Fortran compiler, which the other libraries' ABIs need only for their modules
#   FC_INCLUDE   the folder of that compiler's ISO_Fortran_binding.h, if the search below misses it

.SUFFIXES:
.DELETE_ON_ERROR:

# Make cannot name a file whose path has a blank, as the checkout's may.
$(shell ln -sfn "$$(dirname '$(strip $(MAKEFILE_LIST))')" source)
RUNTIME := source/runtime
SENTINELS := $(RUNTIME)/$(ABI:openmpi=standard)
vpath %.c $(RUNTIME) $(SENTINELS) $(RUNTIME)/descriptor
vpath %.f90 source/modules $(RUNTIME)/descriptor

C_FLAGS := -O1 -fPIC -fvisibility=hidden -Wall -Wextra -DABI_$(ABI) -I. -I$(RUNTIME) -I$(SENTINELS)
LINK_FLAGS := -shared -Wl,-rpath,'$$ORIGIN' -Wl,-z,defs
SPARE := libkeel_sentinels_$(ABI).so.1
OBJECTS := procedures.o conversions.o objects.o array.o call.o callback.o section.o text.o $(SPARE)

FC_VERSION := $(or $(shell $(FC) --version 2>&1 | grep -m 1 .),unknown)
IS_GNU := $(findstring GNU Fortran,$(FC_VERSION))
# Before version 12, gfortran gives a BIND(C) procedure the wrong address for a component of an allocatable array.
BIND_C := $(if $(IS_GNU),$(shell [ "$$($(FC) -dumpversion | cut -d . -f 1)" -ge 12 ] && echo yes))
MODULES := mpi_ext.o mpi_f08.o mpi.o mpi_f08_types.o $(if $(BIND_C),gfortran_bind_c.o bind_c.o)

ifeq ($(ABI),standard)
libmpifort_abi.so.1: $(MODULES) profiling.o $(OBJECTS) $(if $(IS_GNU),gfortran.o,portable.o portable_shim.o)
	$(FC) $(LINK_FLAGS) -Wl,-soname,$@ $^ ../../libmpi_abi.so $(LDFLAGS) -o $@

FC_HOME = $(dir $(realpath $(shell command -v $(firstword $(FC)) 2>/dev/null)))..
FC_HEADERS = $(addprefix $(FC_HOME)/,include/flang include opt/compiler/include lib/clang/*/include)
FC_INCLUDE ?= $(dir $(firstword $(wildcard $(FC_HEADERS:%=%/ISO_Fortran_binding.h))))
portable.o: C_FLAGS += $(FC_INCLUDE:%=-isystem %)
else
# A program loads some of these, by name. Each has everything, so that it does not matter which.
SONAMES_mpich := libmpifort.so.12 libmpichfort.so.12
SONAMES_openmpi := libmpi_mpifh.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40

.PHONY: libraries
libraries: $(if $(IS_GNU),libmpimodules.a) $(SONAMES_$(ABI))

# What `mpifort --abi` links beside those. They read gfortran's descriptors alone.
libmpimodules.a: $(MODULES)
	rm -f $@ && $(AR) rcs $@ $^

$(SONAMES_$(ABI)): $(OBJECTS) modules.o gfortran.o
	$(CC) $(LINK_FLAGS) -Wl,-soname,$@ $^ ../../libmpi_$(ABI).so $(LDFLAGS) -o $@
endif

WRITTEN := source/modules/$(ABI:openmpi=standard)
mpi_f08_types.o: constants.inc handle_types.inc handle_operators.inc $(wildcard $(WRITTEN)/*.inc)
mpi.o: mpi_f08_types.o integer_handles.inc mpi.inc
mpi_f08.o: mpi_f08_types.o typed_handles.inc mpi_f08.inc
mpi_ext.o: mpi.o mpi_f08.o
mpi_f08.inc: mpi_f08_$(if $(BIND_C),bind_c,native).inc commands
	cp $< $@

$(SPARE): spare.o
	$(CC) -shared -Wl,-z,defs -Wl,-soname,$@ $^ -ldl $(LDFLAGS) -o $@

# Another compiler, or other options, make everything stale.
COMMANDS := $(CC) $(CFLAGS) $(LDFLAGS) $(FC) $(FCFLAGS) $(FC_VERSION)
ifneq ($(COMMANDS),$(file <commands))
$(file >commands,$(COMMANDS))
endif

%.o: %.c mpi.h $(wildcard $(RUNTIME)/*.h $(RUNTIME)/descriptor/*.h $(SENTINELS)/*.h) commands source/build.mk
	$(CC) $(C_FLAGS) $(CFLAGS) -c $< -o $@

%.o: %.f90 commands source/build.mk
	$(FC) -O1 -fPIC -I. -I$(WRITTEN) $(FCFLAGS) -c $< -o $@
