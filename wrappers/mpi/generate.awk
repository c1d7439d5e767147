# Writes the wrappers of every function in a preprocessed mpi.h:
#   awk -f generate.awk calls.table HEADER

function fail(text) {
  print "generate.awk: " text >"/dev/stderr"
  failed = 1
  exit 1
}

function rest_of_line(text) {
  text = $0
  sub(/^ *[a-z_]+ +/, "", text)
  return text
}

function define(name, parameters, statements_before, statements_after) {
  role_of[name] = entry_role
  parameters_of[name] = parameters
  before[name] = before[name] statements_before
  after[name] = after[name] statements_after
}

# A collective's entry gives three functions, such as Bcast, Ibcast and Bcast_init.
function define_collective(name, expression, described, nonblocking) {
  described = "(events::CollectiveOperation::" tolower(name) ", " expression ")"
  nonblocking = "I" tolower(name)
  define(name, entry_parameters, "  begin_collective(comm);\n", "  end_collective" described ";\n")
  define(nonblocking, entry_parameters " request", "", "  start_and_track(*request, as" described ");\n")
  define(name "_init", entry_parameters " info request", "", "  remember(*request, as" described ");\n")
}

function define_exchange(name, expression) {
  define(name, entry_parameters, "", "  record_exchange(" expression ");\n")
  define("I" tolower(name), entry_parameters " request", "", "  start_and_track(*request, as_operation(" expression "));\n")
  define(name "_init", entry_parameters " info request", "", "  remember(*request, as_operation(" expression "));\n")
}

function read_entry(text, halves) {
  text = rest_of_line()
  if (split(text, halves, /[()]/) != 3) fail("line " FNR " of the table is not understood")
  entry_role = $1
  entry_size = split(halves[1], entry_names, " ")
  entry_parameters = halves[2]
}

function read_table_line(i, name) {
  if ($1 == "skip") skipped[++skips] = $2
  else if ($1 == "polls") polls = $2
  else if ($1 == "looks_up") looks_up = $2
  else if ($1 == "role") role_of_pattern[$3] = $2
  else if ($0 !~ /^ /) read_entry()
  else for (i = 1; i <= entry_size; ++i) {
    name = entry_names[i]
    if ($1 == "before") define(name, entry_parameters, "  " rest_of_line() ";\n", "")
    else if ($1 == "after") define(name, entry_parameters, "", "  " rest_of_line() ";\n")
    else if ($1 == "idle") idle[name] = ", rank::is_polling() && " rest_of_line()
    else if ($1 == "collective") define_collective(name, rest_of_line())
    else if ($1 == "exchange") define_exchange(name, rest_of_line())
    else if ($1 == "instead") { define(name, entry_parameters, "", ""); instead[name] = $2 }
    else fail("line " FNR " of the table is not understood")
  }
}

function read_declaration(text, name, i) {
  if (!match(text, /[ )]int +PMPI_[A-Za-z0-9_]+ *\([^()]*\)/)) return
  text = substr(text, RSTART, RLENGTH)
  match(text, /PMPI_[A-Za-z0-9_]+/)
  name = substr(text, RSTART + 5, RLENGTH - 5)
  for (i = 1; i <= skips; ++i) if (name ~ skipped[i]) return
  if (name in arity) return
  names[++functions] = name
  arity[name] = text ~ /\( *(void)? *\)/ ? 0 : gsub(/,/, ",", text) + 1
}

# Sets `declared` and `passed`. A parameter in brackets is one that only the longer functions have.
function list_parameters(name, entry, text, words, i, type) {
  text = entry in parameters_of ? parameters_of[entry] : "..."
  if (split(text, words, " ") > arity[name]) gsub(/\[[a-z_]+\]/, "", text)
  gsub(/[][]/, "", text)
  if (text != "..." && split(text, words, " ") != arity[name])
    fail("the table and mpi.h differ in the parameters of MPI_" name)
  declared = passed = ""
  for (i = 1; i <= arity[name]; ++i) {
    if (text == "...") words[i] = "argument_" i
    type = "Parameter<decltype(PMPI_" name "), " (i - 1) ">"
    declared = declared (i > 1 ? ", " : "") type " " words[i]
    passed = passed (i > 1 ? ", " : "") words[i]
  }
}

function role(name, entry, pattern) {
  if (entry in role_of) return role_of[entry]
  for (pattern in role_of_pattern) if (name ~ pattern) return role_of_pattern[pattern]
  return "function"
}

function write_body(name, entry, self) {
  if (entry in instead) {
    print "  return " instead[entry] "(" self ", real" (passed != "" ? ", " : "") passed ");"
  } else if (entry in role_of) {
    print "  const Call call(" self idle[entry] ");"
    print "  if (!call.is_followed()) return real(" passed ");"
    printf "%s", before[entry]
    # Programs look for a file by trying to open it, and no message is lost with that.
    print "  if (const int error = real(" passed ")) return " (role_of[entry] == "file_io" ? "error" : "note_failure(error)") ";"
    print after[entry] "  return MPI_SUCCESS;"
  } else {
    print "  const Call call(" self ");"
    print "  return real(" passed ");"
  }
}

# The names own_ are for taking the addresses, which the loader would resolve to the first definition.
function write_wrapper(name, id, entry, self, type, comma, condition) {
  entry = name
  sub(/_c$/, "", entry)
  list_parameters(name, entry)
  self = "function_" name
  type = "decltype(PMPI_" name ")"
  comma = passed != "" ? ", " : ""
  print "\nstatic constinit Function " self "(" id ", \"PMPI_" name "\", events::RegionRole::" role(name, entry) ", " \
    "rank::enter_" (name ~ polls ? "poll" : name ~ looks_up ? "look_up" : "call") ");"
  print "static int record_" name "(" type "* real" comma declared ") {"
  write_body(name, entry, self)
  print "}\nGPUPROF_EXPORT int MPI_" name "(" declared ") {"
  print "  return record_" name "(" self ".next<" type ">()" comma passed ");"
  print "}\nGPUPROF_EXPORT int PMPI_" name "(" declared ") {"
  print "  auto* const real = " self ".real<" type ">();"
  condition = name ~ /^Init(_thread)?$/ ? "true" : self ".is_called_for_program(__builtin_return_address(0))"
  print "  return " condition " ? record_" name "(real" comma passed ") : real(" passed ");\n}"
  print "[[gnu::alias(\"MPI_" name "\")]] static " type " own_MPI_" name ";"
  print "[[gnu::alias(\"PMPI_" name "\")]] static " type " own_PMPI_" name ";"
}

NR == FNR {
  if (NF > 0 && $1 !~ /^#/) read_table_line()
  next
}

{
  count = split(unfinished " " $0, pieces, ";")
  for (piece = 1; piece < count; ++piece) read_declaration(pieces[piece])
  unfinished = pieces[count]
}

END {
  if (failed) exit 1
  if (!("Send" in arity)) fail("the header does not declare PMPI_Send")
  print "// Written by generate.awk from calls.table and mpi.h.\n"
  print "#include \"mpi/collectives.hpp\"\n#include \"mpi/completion.hpp\"\n#include \"mpi/interposition.hpp\"\n#include \"mpi/job.hpp\""
  print "#include \"mpi/bundles.hpp\"\n#include \"mpi/files.hpp\"\n#include \"mpi/windows.hpp\""
  print "#include \"mpi/messages.hpp\"\n\n#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n"
  print "using namespace gpuprof;\nusing namespace gpuprof::mpi;\n\nextern \"C\" {"
  for (n = 1; n <= functions; ++n) write_wrapper(names[n], n)
  print "}\n\nstd::span<const Wrapper> gpuprof::mpi::all_wrappers() {\n  static const Wrapper kAll[] = {"
  for (n = 1; n <= functions; ++n)
    print "    {function_" names[n] ", (void*)own_MPI_" names[n] ", (void*)own_PMPI_" names[n] "},"
  print "  };\n  return kAll;\n}"
}
