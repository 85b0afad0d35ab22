// Python, for `./dev sanitize asan` to link with the sanitizer.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int Py_BytesMain(int count, char** arguments);

// Python leaves much allocated at exit. Shoal's own programs are still checked for leaks.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }

// Ray's setproctitle looks for argv before environ[0], which is on the heap once it is set anew.
extern "C" const char* __asan_default_suppressions() { return "interceptor_via_fun:spt_setup"; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

int main(int count, char** arguments) { return Py_BytesMain(count, arguments); }
