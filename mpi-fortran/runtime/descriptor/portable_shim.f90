! Takes the compiler's own descriptor of an array, and hands the standard's to portable.c.
subroutine keel_describe(array, section)
  implicit none(type, external)
  type(*), intent(in) :: array(..)
  type(*), intent(inout) :: section

  interface
    subroutine keel_read_descriptor(array, section) bind(C)
      implicit none(type, external)
      type(*), intent(in) :: array(..)
      type(*), intent(inout) :: section
    end subroutine keel_read_descriptor
  end interface

  call keel_read_descriptor(array, section)
end subroutine keel_describe
