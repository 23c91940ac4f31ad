/* buffer/ring.cc, header_scan.cc, freezer.cc and pool.cc. Part of pool.pml. */

#define LEAVING 6
#define HOLDS(b) (order[b] < LEAVING)
#define EACH_BLOCK(b) for (b : 0 .. BLOCKS - 1)

byte order[BLOCKS];  /* The owner's own: the next block on the ring, LEAVING, or NONE for an unused one. */

#ifdef NO_NUMBER_FOR_SPLICE
#define SPLICE_NUMBERS 0
#else
#define SPLICE_NUMBERS 1
#endif

/* Pool::Reclaim, for one block. Nobody else changes a dead writer's block, so its CAS cannot fail. */
inline reclaim(b) {
  if
#if defined(NO_DEATH_TEST)
  :: KIND(state[b]) == BUSY ->
#elif defined(NO_RECLAIM)
  :: false ->
#else
  :: KIND(state[b]) == BUSY && (dead >> OWNER(state[b]) & 1) ->
#endif
    state[b] = STATE(SEQ(state[b]), ATOMIC, 0, USED(state[b]))
  :: else
  fi
}

/* MoveCursor. `prepare` and `target` may use `cursor`. */
#define MOVE_CURSOR(prepare, target) \
  do \
  :: atomic { seen = head; cursor = INDEX(seen) } \
     prepare; \
     if \
     :: atomic { head == seen -> head = POSITION(NUMBER(seen) + SPLICE_NUMBERS, target); seen = 0 } break \
     :: else \
     fi \
  od

/* Points the link to `cursor` at `target`, in the shared ring and in the owner's. */
inline relink(target) {
  EACH_BLOCK(i) {
    if
    :: order[i] == cursor -> link[i] = target; order[i] = target
    :: else
    fi
  }
  i = 0
}

/* Ring::Insert, of the first unused block if there is one. */
inline insert() {
  atomic {
    added = NONE;
    EACH_BLOCK(i) { added = (added == NONE && order[i] == NONE -> i : added) }
    i = 0
  }
  if
  :: added != NONE ->
    seen = NUMBER(head);
    state[added] = STATE(seen, ATOMIC, 0, 0);
    MOVE_CURSOR(link[added] = cursor, added);
    atomic { relink(added); order[added] = cursor; cursor = 0 }
  :: else
  fi
}

/* Ring::Remove */
inline remove() {
  MOVE_CURSOR(skip, order[cursor]);
  atomic { front = order[cursor]; relink(front); order[cursor] = LEAVING }
#ifndef NO_CURSOR_RESCUE
  MOVE_CURSOR(skip, (HOLDS(cursor) -> cursor : front));
#endif
  atomic { front = 0; cursor = 0 }
}

#ifdef NO_WAIT_TO_RETIRE
#define MAY_RETIRE(s) true
#else
#define MAY_RETIRE(s) IS_REUSABLE(s)
#endif

/* Pool::ReleaseRetired, then Ring::IsIntact, which must never blame honest writers. */
inline retire() {
  EACH_BLOCK(b) {
    if
    :: order[b] == LEAVING ->
      s = state[b];
      if
      :: MAY_RETIRE(s) ->
        PUBLISH_LOSS(s);
        if
        :: atomic { state[b] == s -> state[b] = 0; order[b] = NONE; s = 0 }
           atomic { data[b * SLOTS] = 0; data[b * SLOTS + SLOTS - 1] = 0 }
        :: else -> s = 0
        fi
      :: else -> s = 0
      fi
    :: else
    fi
  }
  atomic {
    assert(HOLDS(INDEX(head)) && lost <= NUMBER(head));
    EACH_BLOCK(b) {
      assert(!HOLDS(b) || link[b] == order[b] && KIND(state[b]) != RETIRED && SEQ(state[b]) <= NUMBER(head))
    }
    b = 0
  }
}

/* HeaderScan::Of, by index where the C++ goes from the oldest block. */
inline scan_headers() {
#ifdef NO_HEAD_BEFORE_SPARES
  this_head = NUMBER(head);
#endif
#ifdef NO_LOST_AFTER_HEADERS
  missing = lost;
#endif
  EACH_BLOCK(b) {
    if
    :: listed >> b & 1 ->
      found[b] = state[b];
      reusable = IS_REUSABLE(found[b]);
      found_opened[b] = opened[b];
      atomic {
        settled[b] = reusable && state[b] == found[b];
        if
        :: SEQ(state[b]) != SEQ(found[b]) || USED(found[b]) == 0 && settled[b] ->
          found[b] = 0; settled[b] = false
        :: else
        fi;
        found_opened[b] = (USED(found[b]) > 0 -> found_opened[b] : 0);
        reusable = false
      }
    :: else
    fi
  }
#ifndef NO_LOST_AFTER_HEADERS
  missing = lost;
#endif
  atomic { since = clock; listed = 0 }
}

/* Freezer::CopyBlock, for each block that is new or has grown. */
inline copy_blocks() {
  EACH_BLOCK(b) {
    if
    :: USED(found[b]) > 0 && copied[b] != POSITION(SEQ(found[b]), USED(found[b])) ->
      words[0] = data[b * SLOTS];
#if SLOTS > 1
      words[1] = (USED(found[b]) > 1 -> data[b * SLOTS + 1] : 0);
#endif
      atomic {
        if
#ifndef NO_RECHECK
        :: SEQ(state[b]) != SEQ(found[b]) ->
#ifndef NO_LOSS_IN_COPY
          missing = MAX(missing, SEQ(found[b]))
#else
          skip
#endif
#endif
        :: else ->
          for (i : 0 .. USED(found[b]) - 1) {
            /* Not torn or repeated: it was committed, and to this very place. */
            assert(location[words[i]] == POSITION(SEQ(found[b]), i));
            kept = kept | 1 << words[i]
          }
          copied[b] = POSITION(SEQ(found[b]), USED(found[b]))
        fi;
        words[0] = 0; words[1] = 0; i = 0
      }
    :: else
    fi
  }
}

#ifdef NO_MARGIN
#define MARGIN 0
#else
#define MARGIN OPEN
#endif

/* The rest of Freezer::CopyScanned. */
inline finish_round() {
#ifndef NO_GAP_TEST
  gap = last_head != 0 && missing + OPEN >= last_head;
#endif
#if ROUNDS > 1 && !defined(NO_UNSETTLED)
  EACH_BLOCK(b) { gap = gap || unsettled[b] != 0 && SEQ(state[b]) != unsettled[b] }
#endif
  atomic {
    EACH_BLOCK(b) {
      since = (USED(found[b]) > 0 && SEQ(found[b]) > missing + MARGIN -> MIN(since, found_opened[b]) : since)
    }
    since = (missing == 0 -> 0 : since);
    if
    :: last_head != 0 && !gap -> complete_since = MIN(since, complete_since); newest_uncopied = MIN(missing, newest_uncopied)
    :: else -> complete_since = since; newest_uncopied = missing
    fi;
    /* Nothing is missing that was written before this round and stamped after complete_since. */
    assert((required & ~kept) >> (complete_since + 1) == 0);
    EACH_BLOCK(b) {
      unsettled[b] = (!settled[b] && SEQ(found[b]) > newest_uncopied -> SEQ(found[b]) : 0);
      found[b] = 0; found_opened[b] = 0; settled[b] = false
    }
    last_head = this_head;
    this_head = 0; since = 0; missing = 0; required = 0; gap = false; b = 0
  }
}

/* Freezer::Copy, inside Pool::WithSpareBlocks. */
inline freeze() {
  atomic {
    required = written;
    this_head = NUMBER(head);
    EACH_BLOCK(b) { listed = listed | (order[b] != NONE) << b }
    b = 0
  }
  insert();
  scan_headers();
  copy_blocks();
  finish_round();
  if
  :: added != NONE -> remove()
  :: else
  fi;
  retire()
}

/* A swift owner is not preempted within an operation, which leaves the search to the writers. */
#ifdef SWIFT_OWNER
#define OPERATION atomic
#else
#define OPERATION
#endif
#define GROW OPERATION { insert() }
#define SHRINK OPERATION { remove(); retire() }

proctype Owner() {
  byte b, i, seen, cursor, added, front, round;
  short s;
  byte listed, this_head, missing, since, words[2], found_opened[BLOCKS];
  short found[BLOCKS];
  bool reusable, gap, settled[BLOCKS];
  byte last_head, complete_since, newest_uncopied, copied[BLOCKS], unsettled[BLOCKS];
  byte required, kept;  /* A bit for each record. */

#ifdef DEATH
  OPERATION { EACH_BLOCK(b) { atomic { reclaim(b) } } }
#endif
#ifdef RESIZE
  RESIZE;
#endif
  do
  :: OPERATION { round < ROUNDS -> round++; freeze() }
  :: round == ROUNDS -> break
  od
}
