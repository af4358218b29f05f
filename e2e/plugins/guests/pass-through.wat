;; Memory is zero, which as a result is `keep`. Each call's arguments overwrite those of the last.
(memory (export "memory") 64)
(global $free (mut i32) (i32.const 4096))

(func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (global.get $free)
  (global.set $free (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8))))

(func $zero (result i32)
  (global.set $free (i32.const 4096))
  (i32.const 0))

(func (guest "init") (param i32 i32) (result i32)
  (i32.store (i32.const 132) (i32.const HOOKS))
  (i32.const 128))

(func (guest "on-message") (param i32) (result i32) (call $zero))
;; As a decision, zero is `allow`.
(func (guest "authorize") (param i32) (result i32) (call $zero))

(func (guest "authenticate") (param i32) (result i32) unreachable)
(func (guest "auth-step") (param i32) (result i32) unreachable)
(func (guest "authorize-control") (param i32) (result i32) unreachable)
(func (guest "on-event") (param i32) unreachable)
(func (guest "on-tick") unreachable)
(func (guest "on-control") (param i32) (result i32) unreachable)
