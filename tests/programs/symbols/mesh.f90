! The module has the name of one of Rust's libraries, which are wrappers.
module core
  character, pointer :: cells(:)
contains
  subroutine refine()
    call inner()
    allocate(cells(5002))
  contains
    subroutine inner()
      allocate(cells(5001))
    end subroutine
  end subroutine
end module

subroutine outside()
  use core
  character(len=5004) :: text
  allocate(cells(5003))
  text = repeat('x', 5004)
  if (index(trim(text), 'y') > 0) stop ! libgfortran allocates for trim
end subroutine

program solver
  use core
  call refine()
  call outside()
end program
