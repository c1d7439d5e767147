! The procedures of tail_calls.c that call each other, in Fortran. It prints T.
recursive logical function is_even(n) result(answer)
  integer, value :: n
  interface
    logical function is_odd(n)
      integer, value :: n
    end function
  end interface
  answer = .true.
  if (n > 0) answer = is_odd(n - 1)
end function

recursive logical function is_odd(n) result(answer)
  integer, value :: n
  interface
    logical function is_even(n)
      integer, value :: n
    end function
  end interface
  answer = .false.
  if (n > 0) answer = is_even(n - 1)
end function

program parity
  interface
    logical function is_even(n)
      integer, value :: n
    end function
  end interface
  print '(L1)', is_even(1000000 + command_argument_count())
end program
