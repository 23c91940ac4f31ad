/* buffer/writer.h, writer.cc and rseq.h. Part of pool.pml. */

#define OR_GOTO(label, condition) if :: (condition) :: else -> goto label fi
#define HAS_ROOM(s, at) (SEQ(s) == NUMBER(at) && USED(s) < SLOTS)
#define MY_LANE lane[(path == RSEQ -> cpu : 2 + cpu)]

/* Another thread can enter a critical section on a CPU only by preempting the one that was in it. */
#ifdef NO_ABORT
#define UNINTERRUPTED true
#else
#define UNINTERRUPTED (in_section[cpu] == _pid)
#endif
#define LEAVE_SECTION in_section[cpu] = (in_section[cpu] == _pid -> 0 : in_section[cpu])
/* A signal or an unrelated thread aborts a section too. Only after its copy does that leave a trace. */
#define MAY_ABORT(label) if :: true :: !swift -> goto label fi

/* Anywhere but inside a busy block, death is the same as never running again. */
#ifdef DEATH
#define MAY_DIE if :: true :: !swift -> dead = dead | 1 << _pid; goto gone fi
#else
#define MAY_DIE skip
#endif

#ifdef MIGRATION
#define MAY_MIGRATE if :: true :: !swift -> cpu = 1 - cpu fi
#else
#define MAY_MIGRATE skip
#endif

inline copy_record() {
  assert(KIND(state[INDEX(at)]) != RETIRED);  /* Its memory has gone back to the kernel. */
  data[INDEX(at) * SLOTS + USED(s)] = record
}

inline commit_record() {
  state[INDEX(at)] = s + 1;
  written = written | 1 << record;
  location[record] = POSITION(SEQ(s), USED(s))
}

inline write_records() {
  byte record, at, drawn, next, now;
  short s;

next_record:
  atomic {
    at = 0; s = 0; record = 0;
    OR_GOTO(gone, records > 0);
    records--; clock++; record = clock
  }

try_write:
  atomic {
    LEAVE_SECTION;
    s = 0; drawn = 0; next = 0; now = 0;
    MAY_MIGRATE;
    at = MY_LANE;
    OR_GOTO(try_atomic, path == RSEQ)
  }

  /* Writer::TryRseq */
  OR_GOTO(make_room, IS_OPEN(NUMBER(at)));
  atomic { s = state[INDEX(at)]; OR_GOTO(make_room, HAS_ROOM(s, at)) }
  atomic {
    in_section[cpu] = _pid;
#ifndef NO_LANE_GUARD
    OR_GOTO(make_room, lane[cpu] == at)
#endif
  }
#ifndef NO_STATE_GUARD
  OR_GOTO(make_room, UNINTERRUPTED && state[INDEX(at)] == s);
#endif
  atomic { OR_GOTO(make_room, UNINTERRUPTED); copy_record(); MAY_ABORT(make_room) }
  atomic { OR_GOTO(make_room, UNINTERRUPTED); commit_record(); LEAVE_SECTION }
  goto next_record;

try_atomic:
  atomic { s = state[INDEX(at)]; OR_GOTO(make_room, KIND(s) == ATOMIC && HAS_ROOM(s, at)) }
  atomic {
#ifndef NO_BUSY_CAS
    OR_GOTO(make_room, state[INDEX(at)] == s);
#endif
    state[INDEX(at)] = STATE(SEQ(s), BUSY, _pid, USED(s));
    MAY_DIE
  }
  if
  :: IS_OPEN(NUMBER(at))
  :: else -> state[INDEX(at)] = s; goto make_room
  fi;
#ifdef NO_COPY_BEFORE_COMMIT
  d_step { commit_record() }
  d_step { copy_record() }
#else
  atomic { copy_record(); MAY_DIE }
  d_step { commit_record() }
#endif
  goto next_record;

make_room:
  atomic { LEAVE_SECTION; s = 0; MAY_MIGRATE; at = MY_LANE }
  /* Writer::CanTake */
  OR_GOTO(claim, IS_OPEN(NUMBER(at)));
  OR_GOTO(try_write, !(KIND(state[INDEX(at)]) == path && HAS_ROOM(state[INDEX(at)], at)));

claim:
  /* Writer::ClaimNextBlock */
  atomic { OR_GOTO(gone, NUMBER(head) < FIRST + DRAWS); drawn = head + POSITION(1, 0) }
  next = link[INDEX(drawn)];
  atomic {
    OR_GOTO(try_write, head + POSITION(1, 0) == drawn);
    head = POSITION(NUMBER(drawn), next); next = 0
  }
  atomic {
    s = state[INDEX(drawn)];
    OR_GOTO(try_write, SEQ(s) < NUMBER(drawn))
  }
  OR_GOTO(try_write, IS_REUSABLE(s));
#ifndef NO_LOST_FIRST
  PUBLISH_LOSS(s);
#endif
  atomic {
    OR_GOTO(try_write, state[INDEX(drawn)] == s);
    state[INDEX(drawn)] = (path == RSEQ -> STATE(NUMBER(drawn), RSEQ, cpu, 0)
                                        : STATE(NUMBER(drawn), BUSY, _pid, 0))
  }
#ifdef NO_LOST_FIRST
  PUBLISH_LOSS(s);
#endif
  atomic { s = 0; now = clock; OR_GOTO(install_atomic, path == RSEQ) }

  atomic {
    OR_GOTO(try_write, NUMBER(drawn) > NUMBER(at));
    in_section[cpu] = _pid;
#ifndef NO_INSTALL_GUARD
    OR_GOTO(try_write, lane[cpu] == at)
#endif
  }
  atomic { OR_GOTO(try_write, UNINTERRUPTED); opened[INDEX(drawn)] = now; MAY_ABORT(try_write) }
  atomic { OR_GOTO(try_write, UNINTERRUPTED); lane[cpu] = drawn; LEAVE_SECTION }
  goto try_write;

install_atomic:
  atomic { opened[INDEX(drawn)] = now; now = 0; at = 0; MAY_DIE }
  state[INDEX(drawn)] = STATE(NUMBER(drawn), ATOMIC, 0, 0);
  MY_LANE = MAX(MY_LANE, drawn);
  goto try_write;

gone:
  skip
}

/* Can be preempted at every step. */
proctype Writer(byte path, cpu, records) {
  bool swift = false;
  write_records()
}

/* Is never preempted within a record, so that a search can afford enough of them to lap the ring. */
proctype SwiftWriter(byte path, cpu, count) {
  bool swift = true;
  byte records;
  do
  :: atomic { count > 0 -> count--; records = 1; write_records() }
  :: else -> break
  od
}
