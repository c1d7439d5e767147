module fields
contains
  subroutine smooth(total)
    use omp_lib
    integer, intent(inout) :: total
    integer :: i
    integer(omp_lock_kind) :: lock
    call omp_init_lock(lock)
    !$omp parallel num_threads(2)
    !$omp do schedule(dynamic) reduction(+:total)
    do i = 1, 100
      total = total + i
    end do
    call omp_set_lock(lock)
    total = total + 1
    call omp_unset_lock(lock)
    !$omp end parallel
  end subroutine
end module

program main
  use fields
  integer :: total = 0
  call smooth(total)
  print '(i0)', total
end program
