//! Whether the script throws away what a built-in function is about to return.
//!
//! In `if (!Lock::acquire('job')) exit;` the object is destroyed before the work begins. By then
//! nothing shows that it was never stored, so this reads the instructions that follow the call.

use std::ffi::{CStr, c_char};

use ext_php_rs::zend::ExecuteData;

use crate::stack;

unsafe extern "C" {
    fn zend_get_opcode_name(opcode: u8) -> *const c_char;
}

/// Instructions that only test a value, call one of its methods, or free it.
const DISCARDING: [&str; 16] = [
    "ZEND_BOOL",
    "ZEND_BOOL_NOT",
    "ZEND_BOOL_XOR",
    "ZEND_FREE",
    "ZEND_INIT_METHOD_CALL",
    "ZEND_INSTANCEOF",
    "ZEND_IS_EQUAL",
    "ZEND_IS_IDENTICAL",
    "ZEND_IS_NOT_EQUAL",
    "ZEND_IS_NOT_IDENTICAL",
    "ZEND_JMPNZ",
    "ZEND_JMPNZ_EX",
    "ZEND_JMPZ",
    "ZEND_JMPZNZ",
    "ZEND_JMPZ_EX",
    "ZEND_TYPE_CHECK",
];
/// Functions that only test their argument. In a namespace, even `is_null` is a real call.
const TESTS: [&str; 5] = ["abort_unless", "assert", "boolval", "is_null", "is_object"];
/// The two kinds of operand that hold an intermediate value.
const TEMPORARY: u8 = 2 | 4;

enum Fate {
    Discarded,
    Returned,
    Kept,
}

pub fn result_is_discarded() -> bool {
    for caller in stack::frames().skip(1).take_while(|frame| stack::is_user_code(frame)) {
        // SAFETY: the frame is live, and runs user code.
        match unsafe { fate_of_result(caller) } {
            Fate::Discarded => return true,
            Fate::Kept => return false,
            Fate::Returned => {}
        }
    }
    false
}

/// # Safety
///
/// The frame must be live, and run user code.
unsafe fn fate_of_result(frame: &ExecuteData) -> Fate {
    // SAFETY: the frame points at one of its function's instructions. An operand is a variable or
    // the offset of a jump, as its instruction says.
    unsafe {
        let function = &(*frame.func).op_array;
        let code = std::slice::from_raw_parts(function.opcodes, function.last as usize);
        let step = size_of_val(&code[0]);
        let mut position = frame.opline.addr().wrapping_sub(code.as_ptr().addr()) / step;
        let Some(call) = code.get(position).filter(|it| is_a_call(name_of(it.opcode))) else {
            return Fate::Kept;
        };
        if call.result_type & TEMPORARY == 0 {
            return Fate::Discarded;
        }
        let mut value = call.result.var;
        position += 1;
        while let Some(next) = code.get(position) {
            let is_used = (next.op1_type & TEMPORARY != 0 && next.op1.var == value)
                || (next.op2_type & TEMPORARY != 0 && next.op2.var == value);
            match name_of(next.opcode) {
                _ if !is_used => position += 1,
                "ZEND_VERIFY_RETURN_TYPE" | "ZEND_JMP_NULL" => position += 1,
                "ZEND_RETURN" => return Fate::Returned,
                // `??` and `?:` pass an object on, and jump over their other side.
                "ZEND_COALESCE" | "ZEND_JMP_SET" => {
                    value = next.result.var;
                    position += next.op2.jmp_offset as usize / step;
                }
                // So does a side of `? :`. The first is followed by a jump over the second.
                "ZEND_QM_ASSIGN" => {
                    value = next.result.var;
                    position += 1;
                    let jump = code.get(position).filter(|it| name_of(it.opcode) == "ZEND_JMP");
                    position += jump.map_or(0, |jump| jump.op1.jmp_offset as usize / step);
                }
                name if name.starts_with("ZEND_SEND_") && is_about_to_test(frame) => {
                    return Fate::Discarded;
                }
                name if DISCARDING.contains(&name) => return Fate::Discarded,
                _ => return Fate::Kept,
            }
        }
        Fate::Kept
    }
}

/// Whether the call whose arguments the frame is gathering is one of [`TESTS`].
fn is_about_to_test(frame: &ExecuteData) -> bool {
    // SAFETY: a live frame points at the call that it is preparing, or at NULL.
    let call = unsafe { frame.call.as_ref() };
    let name = call.and_then(stack::name_of).and_then(|name| name.as_str().ok());
    name.is_some_and(|name| TESTS.contains(&name))
}

fn is_a_call(name: &str) -> bool {
    name.starts_with("ZEND_DO_")
}

fn name_of(opcode: u8) -> &'static str {
    // SAFETY: the answer is a constant C string, or NULL.
    let name = unsafe { zend_get_opcode_name(opcode).as_ref().map(|name| CStr::from_ptr(name)) };
    name.and_then(|name| name.to_str().ok()).unwrap_or_default()
}
