// What Debian 12's headers promise and glibc 2.28 lacks. Only the wheel's programs see these.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Zero is always safe: it only makes reference counts atomic.
char __libc_single_threaded = 0;

pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

static __typeof__(pthread_cond_clockwait)* systems_clockwait;
static __typeof__(pthread_mutex_clocklock)* systems_clocklock;

// The system's own are better where it has them, as setting the time of day does not move them.
__attribute__((constructor)) static void look_up(void) {
  systems_clockwait = dlsym(RTLD_DEFAULT, "pthread_cond_clockwait");
  systems_clocklock = dlsym(RTLD_DEFAULT, "pthread_mutex_clocklock");
  dlerror();
}

static struct timespec as_time_of_day(clockid_t clock, const struct timespec* deadline) {
  const long second = 1000000000;
  struct timespec now, today;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &today);
  // The borrowed second keeps this positive.
  const long nanoseconds = second + today.tv_nsec + deadline->tv_nsec - now.tv_nsec;
  return (struct timespec){today.tv_sec + deadline->tv_sec - now.tv_sec - 1 + nanoseconds / second,
                           nanoseconds % second};
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* deadline) {
  if (systems_clockwait) return systems_clockwait(condition, mutex, clock, deadline);
  const struct timespec until = as_time_of_day(clock, deadline);
  return pthread_cond_timedwait(condition, mutex, &until);
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                            const struct timespec* deadline) {
  if (systems_clocklock) return systems_clocklock(mutex, clock, deadline);
  const struct timespec until = as_time_of_day(clock, deadline);
  return pthread_mutex_timedlock(mutex, &until);
}
