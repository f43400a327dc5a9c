! MPI_INFO_ENV holds the program's arguments, and the strings that take them may be of any length.
#include "check.inc"

program long_values
  use check
  implicit none
  character(len=30000) :: argument, whole
  character(len=10) :: short
  integer :: length
  logical :: found

  call start()
  call get_command_argument(1, argument)
  CHECK(len_trim(argument) == 1000)

  call MPI_Info_get(MPI_INFO_ENV, "argv", len(whole), whole, found, e)
  CHECK(found .and. whole == argument)
  whole = ""
  length = len(whole)
  call MPI_Info_get_string(MPI_INFO_ENV, "argv", length, whole, found, e)
  CHECK(found .and. length == 1000 .and. whole == argument)

  ! A size that overstates the string's harms nothing.
  call MPI_Info_get(MPI_INFO_ENV, "argv", huge(0), short, found, e)
  CHECK(found .and. short == argument(:len(short)))
  short = ""
  length = huge(0)
  call MPI_Info_get_string(MPI_INFO_ENV, "no such key", length, short, found, e)
  CHECK(.not. found .and. length == huge(0))
  call MPI_Info_get_string(MPI_INFO_ENV, "argv", length, short, found, e)
  CHECK(found .and. length == 1000 .and. short == argument(:len(short)))
  call finish()
end program long_values
