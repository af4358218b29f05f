;; A plugin that does what it is told. A string or list is the address of its pointer and length, and
;; offsets are those of the canonical ABI: a client-info takes 72 bytes, and so does a message.
;; Results are at 0, those of host calls at 128, texts from 1024, the config at 8192, the line at 16384.

(import "mercurio:plugin/host@0.2.0" "log" (func $log (param i32 i32 i32)))
(import "mercurio:plugin/host@0.2.0" "kv-get" (func $kv-get (param i32 i32 i32)))
(import "mercurio:plugin/host@0.2.0" "kv-set" (func $kv-set (param i32 i32 i32 i32 i32)))
(import "mercurio:plugin/host@0.2.0" "kv-delete" (func $kv-delete (param i32 i32)))
(import "mercurio:plugin/host@0.2.0" "kv-list" (func $kv-list (param i32 i32 i32)))
(import "mercurio:plugin/host@0.2.0" "publish" (func $publish (param i32 i32)))

(memory (export "memory") 4)
(table $table 0 funcref)
(global $free (mut i32) (i32.const 131072))
(global $line (mut i32) (i32.const 0))
(global $tag (mut i32) (i32.const 0))
(global $vote (mut i32) (i32.const 2))

(func $allocate (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (global.get $free)
  (global.set $free (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8)))
  (loop $grow
    (if (i32.gt_u (global.get $free) (i32.shl (memory.size) (i32.const 16))) (then
      (if (i32.lt_s (memory.grow (i32.const 1)) (i32.const 0)) (then unreachable))
      (br $grow)))))

;; Ends a call, whose result stays readable until the next one.
(func $end (param $result i32) (result i32)
  (global.set $free (i32.const 131072))
  (global.set $line (i32.const 0))
  (local.get $result))

(func $open (param $string i32) (result i32 i32)
  (i32.load (local.get $string))
  (i32.load offset=4 (local.get $string)))

(func $point (param $string i32) (param $at i32) (param $length i32)
  (i32.store (local.get $string) (local.get $at))
  (i32.store offset=4 (local.get $string) (local.get $length)))

;; Takes a prefix off the string, if it has it.
(func $takes (param $string i32) (param $at i32) (param $length i32) (result i32) (local $index i32)
  (if (i32.lt_u (i32.load offset=4 (local.get $string)) (local.get $length)) (then (return (i32.const 0))))
  (loop $next
    (if (i32.ne
          (i32.load8_u (i32.add (i32.load (local.get $string)) (local.get $index)))
          (i32.load8_u (i32.add (local.get $at) (local.get $index))))
      (then (return (i32.const 0))))
    (br_if $next (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (local.get $length))))
  (call $point (local.get $string)
    (i32.add (i32.load (local.get $string)) (local.get $length))
    (i32.sub (i32.load offset=4 (local.get $string)) (local.get $length)))
  (i32.const 1))

(func $number (param $at i32) (param $length i32) (result i32) (local $value i32)
  (loop $next
    (local.set $value (i32.add (i32.mul (local.get $value) (i32.const 10)) (i32.and (i32.load8_u (local.get $at)) (i32.const 15))))
    (local.set $at (i32.add (local.get $at) (i32.const 1)))
    (br_if $next (local.tee $length (i32.sub (local.get $length) (i32.const 1)))))
  (local.get $value))

(func $misbehave (param $string i32)
  (if (call $takes (local.get $string) (text "trap")) (then unreachable))
  (if (call $takes (local.get $string) (text "spin")) (then
    (call $log (i32.const 2) (text "spinning"))
    (loop $forever (br $forever)))))

;; The line is text that a call puts together, to log it or to reply with it.

(func $line (result i32 i32) (i32.const 16384) (global.get $line))

(func $put (param $at i32) (param $length i32)
  (memory.copy (i32.add (i32.const 16384) (global.get $line)) (local.get $at) (local.get $length))
  (global.set $line (i32.add (global.get $line) (local.get $length))))

(func $put-digits (param $value i32)
  (if (i32.gt_u (local.get $value) (i32.const 9)) (then (call $put-digits (i32.div_u (local.get $value) (i32.const 10)))))
  (i32.store8 (i32.const 255) (i32.add (i32.const 48) (i32.rem_u (local.get $value) (i32.const 10))))
  (call $put (i32.const 255) (i32.const 1)))

(func $put-number (param $value i32)
  (call $put (text " "))
  (call $put-digits (local.get $value)))

(func $put-string (param $string i32)
  (call $put (text " "))
  (call $put (call $open (local.get $string))))

(func $put-option (param $option i32)
  (if (i32.load8_u (local.get $option))
    (then (call $put-string (i32.add (local.get $option) (i32.const 4))))
    (else (call $put (text " -")))))

(func $put-strings (param $at i32) (param $count i32)
  (if (local.get $count) (then
    (call $put-string (local.get $at))
    (call $put-strings (i32.add (local.get $at) (i32.const 8)) (i32.sub (local.get $count) (i32.const 1))))))

(func $put-client (param $client i32)
  (call $put-string (local.get $client))
  (call $put-option (i32.add (local.get $client) (i32.const 8)))
  (call $put-option (i32.add (local.get $client) (i32.const 20)))
  (if (i32.load8_u offset=32 (local.get $client)) (then
    (call $put-string (i32.add (local.get $client) (i32.const 36)))
    (call $put-number (i32.load8_u offset=44 (local.get $client)))
    (call $put-number (i32.load8_u offset=45 (local.get $client)))
    (call $put-option (i32.add (local.get $client) (i32.const 48)))
    (call $put-option (i32.add (local.get $client) (i32.const 60))))))

(func $put-message (param $message i32)
  (call $put-string (local.get $message))
  (call $put-number (i32.load8_u offset=16 (local.get $message)))
  (call $put-number (i32.load8_u offset=17 (local.get $message)))
  (call $put-number (i32.load8_u offset=18 (local.get $message)))
  (call $put-number (i32.mul (i32.load8_u offset=20 (local.get $message)) (i32.load offset=24 (local.get $message))))
  (call $put-option (i32.add (local.get $message) (i32.const 28)))
  (call $put-option (i32.add (local.get $message) (i32.const 40)))
  (call $put-option (i32.add (local.get $message) (i32.const 52)))
  (call $put-strings (i32.load offset=64 (local.get $message)) (i32.shl (i32.load offset=68 (local.get $message)) (i32.const 1))))

;; Config: `hooks` (a number), `tag`, `vote` (a decision's number), `error` (to return) and `init` (trap or spin).
;; It fails once for each time that the key `sick` is stored.
(func (guest "init") (param $pair i32) (param $count i32) (result i32) (local $value i32)
  (i32.store (i32.const 0) (i32.const 0))
  (i32.store (i32.const 4) (i32.const HOOKS))
  (call $point (i32.const 64) (text "RIDDLE"))
  (call $point (i32.const 8) (i32.const 64) (i32.const 1))
  (call $kv-get (text "sick") (i32.const 128))
  (if (i32.load8_u (i32.const 128)) (then (call $kv-delete (text "sick")) unreachable))
  (loop $next
    (if (local.get $count) (then
      (local.set $value (i32.add (local.get $pair) (i32.const 8)))
      (if (call $takes (local.get $pair) (text "hooks")) (then (i32.store (i32.const 4) (call $number (call $open (local.get $value))))))
      (if (call $takes (local.get $pair) (text "vote")) (then (global.set $vote (call $number (call $open (local.get $value))))))
      (if (call $takes (local.get $pair) (text "init")) (then (call $misbehave (local.get $value))))
      (if (call $takes (local.get $pair) (text "tag")) (then
        (global.set $tag (i32.load offset=4 (local.get $value)))
        (memory.copy (i32.const 8192) (call $open (local.get $value)))))
      (if (call $takes (local.get $pair) (text "error")) (then
        (i32.store (i32.const 0) (i32.const 1))
        (call $point (i32.const 4) (call $open (local.get $value)))
        (return (i32.const 0))))
      (local.set $pair (i32.add (local.get $pair) (i32.const 16)))
      (local.set $count (i32.sub (local.get $count) (i32.const 1)))
      (br $next))))
  (call $end (i32.const 0)))

;; By password: `right`, `wrong`, `vote`, `trap` or `spin`. It defers on any other.
(func (guest "authenticate") (param $client i32) (result i32) (local $password i32)
  (local.set $password (i32.add (local.get $client) (i32.const 80)))
  (call $put (text "authenticate"))
  (call $put-client (local.get $client))
  (call $put-string (i32.add (local.get $client) (i32.const 72)))
  (call $log (i32.const 2) (call $line))
  (call $misbehave (local.get $password))
  (if (call $takes (local.get $password) (text "right")) (then (return (call $end (i32.const 0)))))
  (if (call $takes (local.get $password) (text "wrong")) (then (return (call $end (i32.const 1)))))
  (call $end (select (global.get $vote) (i32.const 2) (call $takes (local.get $password) (text "vote")))))

;; The first data is a user name, which becomes the state. The answer `42` proves it; any other is the reason code.
(func (guest "auth-step") (param $client i32) (result i32) (local $data i32)
  (local.set $data (i32.add (local.get $client) (i32.const 96)))
  (call $misbehave (local.get $data))
  (if (i32.eqz (i32.load8_u offset=80 (local.get $client)))
    (then
      (i32.store (i32.const 0) (i32.const 0))
      (call $point (i32.const 4) (text "6 times 7?"))
      (call $point (i32.const 12) (call $open (local.get $data))))
    (else (if (call $takes (local.get $data) (text "42"))
      (then
        (i32.store (i32.const 0) (i32.const 1))
        (i32.store (i32.const 4) (i32.const 1))
        (call $point (i32.const 8) (call $open (i32.add (local.get $client) (i32.const 84))))
        (i32.store (i32.const 16) (i32.const 1))
        (call $point (i32.const 20) (text "welcome")))
      (else
        (i32.store (i32.const 0) (i32.const 2))
        (i32.store (i32.const 4) (call $number (call $open (local.get $data))))
        (i32.store (i32.const 8) (i32.const 1))
        (call $point (i32.const 12) (text "think again"))))))
  (call $end (i32.const 0)))

;; By topic: `no-read`, `no-write`, `no-subscribe`, `vote`, `tell` (logs the client), `trap` or `spin`.
(func (guest "authorize") (param $client i32) (result i32) (local $topic i32) (local $access i32)
  (local.set $topic (i32.add (local.get $client) (i32.const 72)))
  (local.set $access (i32.load8_u offset=80 (local.get $client)))
  (call $misbehave (local.get $topic))
  (if (call $takes (local.get $topic) (text "tell")) (then
    (call $put (text "authorize"))
    (call $put-number (local.get $access))
    (call $put-client (local.get $client))
    (call $log (i32.const 2) (call $line))))
  (if (i32.or (i32.or
        (i32.and (i32.eq (local.get $access) (i32.const 0)) (call $takes (local.get $topic) (text "no-read")))
        (i32.and (i32.eq (local.get $access) (i32.const 1)) (call $takes (local.get $topic) (text "no-write"))))
        (i32.and (i32.eq (local.get $access) (i32.const 2)) (call $takes (local.get $topic) (text "no-subscribe"))))
    (then (return (call $end (i32.const 1)))))
  (call $end (select (global.get $vote) (i32.const 2) (call $takes (local.get $topic) (text "vote")))))

;; Allows the client ids that begin with `admin`.
(func (guest "authorize-control") (param $client i32) (result i32)
  (call $end (select (i32.const 0) (i32.const 2) (call $takes (local.get $client) (text "admin")))))

(func $replace (param $message i32) (result i32)
  (i32.store (i32.const 0) (i32.const 2))
  (memory.copy (i32.const 4) (local.get $message) (i32.const 72))
  (call $end (i32.const 0)))

;; By payload: `drop`, `trap`, `spin`, `move TOPIC`, `qos N`, `size N`, `describe`, `tag` (appends the config's),
;; `note` (logs the rest), or `echo TOPIC` (publishes the rest there, and logs a refusal). It keeps any other.
(func (guest "on-message") (param $client i32) (result i32) (local $message i32) (local $payload i32)
  (local.set $message (i32.add (local.get $client) (i32.const 72)))
  (local.set $payload (i32.add (local.get $message) (i32.const 8)))
  (call $misbehave (local.get $payload))
  (if (call $takes (local.get $payload) (text "move ")) (then
    (call $point (local.get $message) (call $open (local.get $payload)))
    (return (call $replace (local.get $message)))))
  (if (call $takes (local.get $payload) (text "qos ")) (then
    (i32.store8 offset=16 (local.get $message) (call $number (call $open (local.get $payload))))
    (return (call $replace (local.get $message)))))
  (if (call $takes (local.get $payload) (text "size ")) (then
    (i32.store offset=4 (local.get $payload) (call $number (call $open (local.get $payload))))
    (i32.store (local.get $payload) (call $allocate (i32.const 0) (i32.const 0) (i32.const 1) (i32.load offset=4 (local.get $payload))))
    (memory.fill (i32.load (local.get $payload)) (i32.const 48) (i32.load offset=4 (local.get $payload)))
    (return (call $replace (local.get $message)))))
  (if (call $takes (local.get $payload) (text "describe")) (then
    (call $put-client (local.get $client))
    (call $put-message (local.get $message))
    (call $point (local.get $payload) (call $line))
    (return (call $replace (local.get $message)))))
  (if (call $takes (local.get $payload) (text "tag")) (then
    (call $put (text "tag"))
    (call $put (call $open (local.get $payload)))
    (call $put (i32.const 8192) (global.get $tag))
    (call $point (local.get $payload) (call $line))
    (return (call $replace (local.get $message)))))
  (if (call $takes (local.get $payload) (text "note ")) (then (call $log (i32.const 2) (call $open (local.get $payload)))))
  (if (call $takes (local.get $payload) (text "echo ")) (then
    (call $point (local.get $message) (call $open (local.get $payload)))
    (call $publish (local.get $message) (i32.const 128))
    (if (i32.load8_u (i32.const 128)) (then (call $log (i32.const 3) (call $open (i32.const 132)))))))
  (i32.store (i32.const 0) (call $takes (local.get $payload) (text "drop")))
  (call $end (i32.const 0)))

(func (guest "on-event") (param $event i32) (local $case i32)
  (local.set $case (i32.load8_u (local.get $event)))
  (call $put (text "event"))
  (call $put-number (local.get $case))
  (if (i32.eq (local.get $case) (i32.const 4))
    (then
      (call $put-string (i32.add (local.get $event) (i32.const 4)))
      (call $put-option (i32.add (local.get $event) (i32.const 12))))
    (else (call $put-client (i32.add (local.get $event) (i32.const 4)))))
  (if (i32.and (i32.eq (local.get $case) (i32.const 1)) (i32.load8_u offset=76 (local.get $event)))
    (then (call $put-number (i32.load8_u offset=77 (local.get $event)))))
  (if (i32.and (local.get $case) (i32.const 2)) (then (call $put-string (i32.add (local.get $event) (i32.const 76)))))
  (if (i32.eq (local.get $case) (i32.const 2)) (then (call $put-number (i32.load8_u offset=84 (local.get $event)))))
  (call $log (i32.const 2) (call $line))
  (drop (call $end (i32.const 0))))

(func (guest "on-tick")
  (call $log (i32.const 2) (text "tick")))

;; By path: `set/KEY`, `get/KEY`, `delete/KEY`, `list/PREFIX`, `log/LEVEL`, `grow` (says how far memory and table go),
;; `silent`, `trap`, `spin`, or a probe. The reply is the line.
(func (guest "on-control") (param $client i32) (result i32) (local $path i32) (local $payload i32)
  (local.set $path (i32.add (local.get $client) (i32.const 72)))
  (local.set $payload (i32.add (local.get $client) (i32.const 80)))
  (call $misbehave (local.get $path))
  (if (call $takes (local.get $path) (text "set/")) (then
    (call $kv-set (call $open (local.get $path)) (call $open (local.get $payload)) (i32.const 128))
    (call $put-option (i32.const 128))))
  (if (call $takes (local.get $path) (text "get/")) (then
    (call $kv-get (call $open (local.get $path)) (i32.const 128))
    (call $put-option (i32.const 128))))
  (if (call $takes (local.get $path) (text "delete/")) (then (call $kv-delete (call $open (local.get $path)))))
  (if (call $takes (local.get $path) (text "list/")) (then
    (call $kv-list (call $open (local.get $path)) (i32.const 128))
    (call $put-strings (call $open (i32.const 128)))))
  (if (call $takes (local.get $path) (text "log/")) (then
    (call $log (call $number (call $open (local.get $path))) (call $open (local.get $payload)))))
  (if (call $takes (local.get $path) (text "grow")) (then
    (loop $more (br_if $more (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0))))
    (call $put-number (memory.size))
    (call $put-number (i32.lt_s (table.grow $table (ref.null func) (i32.const 1000001)) (i32.const 0)))))
  (call $probe (local.get $path))
  (i32.store (i32.const 0) (i32.eqz (call $takes (local.get $path) (text "silent"))))
  (call $point (i32.const 4) (call $line))
  (call $end (i32.const 0)))
