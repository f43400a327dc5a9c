! Arrays in a GPU's memory, as a host_data region of OpenACC gives them. It is linked to the double of CUDA's driver.
#include "check.inc"

program on_gpu
  use check
  use, intrinsic :: iso_c_binding
  implicit none
  interface
    integer(c_int) function init(flags) bind(c, name="cuInit")
      import
      implicit none
      integer(c_int), value :: flags
    end function init
    integer(c_int) function retain(context, device) bind(c, name="cuDevicePrimaryCtxRetain")
      import
      implicit none
      type(c_ptr) :: context
      integer(c_int), value :: device
    end function retain
    integer(c_int) function push(context) bind(c, name="cuCtxPushCurrent_v2")
      import
      implicit none
      type(c_ptr), value :: context
    end function push
    integer(c_int) function reserve(address, bytes) bind(c, name="cuMemAlloc_v2")
      import
      implicit none
      type(c_ptr) :: address
      integer(c_size_t), value :: bytes
    end function reserve
    integer(c_int) function copy(to, from, bytes) bind(c, name="cuMemcpy")
      import
      implicit none
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function copy
  end interface
  integer, parameter :: n = 40000
  integer, pointer, contiguous :: field(:, :)
  integer, target :: host(3, n)
  type(c_ptr) :: context, address

  CHECK(init(0) == 0)
  CHECK(retain(context, 0) == 0)
  CHECK(push(context) == 0)
  CHECK(reserve(address, c_sizeof(host)) == 0)
  call c_f_pointer(address, field, [3, n])
  call start()
  host = rank + 1
  CHECK(copy(address, c_loc(host), c_sizeof(host)) == 0)
#ifdef F08
  call MPI_Sendrecv_replace(field(2, :), n, MPI_INTEGER, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE)
  CHECK(copy(c_loc(host), address, c_sizeof(host)) == 0)
  CHECK(all(host(2, :) == previous + 1) .and. all(host(1:3:2, :) == rank + 1))
#endif
  call MPI_Allreduce(MPI_IN_PLACE, field, 3*n, MPI_INTEGER, MPI_SUM, WORLD, e)
  CHECK(copy(c_loc(host), address, c_sizeof(host)) == 0)
  CHECK(all(host == ranks*(ranks + 1)/2))
  call finish()
end program on_gpu
