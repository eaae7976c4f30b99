//! What the call stack shows: above all, exceptions that are not pending but are still being dealt with.

use ext_php_rs::types::{ZendObject, ZendStr, Zval};
use ext_php_rs::zend::{ExecuteData, ExecutorGlobals, ce};

/// The exceptions whose `catch` or `finally` block is running, innermost first.
pub fn exceptions_in_hand<'a>() -> Vec<&'a ZendObject> {
    let mut objects = Vec::new();
    for frame in frames().filter(|frame| is_user_code(frame)) {
        // SAFETY: the frame is live, and runs user code.
        unsafe { add_exceptions_of_blocks(frame, &mut objects) };
    }
    objects.retain(|object| object.instance_of(ce::throwable()));
    objects
}

pub fn is_empty() -> bool {
    frames().next().is_none()
}

/// Whether `exit` or `die` itself is running. It was an instruction until PHP 8.4 made it a function.
pub fn is_at_exit() -> bool {
    const EXIT: u8 = 79;
    let Some(frame) = frames().next() else { return false };
    if is_user_code(frame) {
        // SAFETY: a frame of user code points at an instruction.
        return unsafe { (*frame.opline).opcode } == EXIT;
    }
    name_of(frame).is_some_and(|name| matches!(name.as_bytes(), b"exit" | b"die"))
}

/// Whether this code is in a destructor whose caller is being unwound. The engine points that caller
/// at its own instruction for handling exceptions or, in later versions, at the one that threw.
pub fn is_unwinding() -> bool {
    let signs = {
        let globals = ExecutorGlobals::get();
        [globals.exception_op.as_ptr(), globals.opline_before_exception]
    };
    let is_destructor = |frame: &&ExecuteData| {
        name_of(frame).is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"__destruct"))
    };
    let mut callers = frames().filter(is_destructor).filter_map(ExecuteData::previous);
    callers.any(|caller| is_user_code(caller) && signs.contains(&caller.opline))
}

/// The live frames, innermost first.
pub fn frames<'a>() -> impl Iterator<Item = &'a ExecuteData> {
    // SAFETY: the engine keeps this pointer at the running frame, or NULL.
    let innermost = unsafe { ExecutorGlobals::get().current_execute_data.as_ref() };
    std::iter::successors(innermost, |frame| frame.previous())
}

pub fn is_user_code(frame: &ExecuteData) -> bool {
    const USER_FUNCTION: u8 = 2;
    const EVAL_CODE: u8 = 4;
    // SAFETY: every kind of function starts with its type.
    matches!(frame.function().map(|it| unsafe { it.type_ }), Some(USER_FUNCTION | EVAL_CODE))
}

/// A script has none.
pub fn name_of(frame: &ExecuteData) -> Option<&ZendStr> {
    // SAFETY: every kind of function has the common fields.
    unsafe { frame.function()?.common.function_name.as_ref() }
}

fn object_in(variable: &Zval) -> Option<&ZendObject> {
    variable.dereference().object()
}

/// Reads the frame's table of `try` statements, as the engine's own exception dispatch does.
///
/// # Safety
///
/// The frame must be live, and run user code.
unsafe fn add_exceptions_of_blocks<'a>(frame: &'a ExecuteData, found: &mut Vec<&'a ZendObject>) {
    const JUMP: u8 = 42;
    const NAMED_VARIABLE: u8 = 8;
    const LAST_CATCH: u32 = 1;
    // SAFETY: the table's entries index the function's instructions. An operand is the offset of one
    // of the frame's variables, or of a jump, as its instruction says.
    unsafe {
        let function = &(*frame.func).op_array;
        let code = std::slice::from_raw_parts(function.opcodes, function.last as usize);
        let step = size_of_val(&code[0]);
        let position = frame.opline.addr().wrapping_sub(code.as_ptr().addr()) / step;
        let variable = |at: u32| &*std::ptr::from_ref(frame).byte_add(at as usize).cast::<Zval>();
        let target = |from: usize, jump: u32| {
            from.saturating_add_signed(jump.cast_signed() as isize / step.cast_signed())
        };

        for index in (0..function.last_try_catch as usize).rev() {
            let statement = &*function.try_catch_array.add(index);
            let finally = statement.finally_op as usize..statement.finally_end as usize;
            // The exception waits in a temporary variable, which the block's last instruction names.
            if finally.contains(&position) {
                found.extend(variable(code[finally.end].op1.var).value.obj.as_ref());
            }

            let mut catch = statement.catch_op as usize;
            if catch == 0 {
                continue;
            }
            // The `try` block ends with a jump over the `catch` blocks. The optimiser removes it if
            // the block returns, and then only a `catch` leads to the code that follows.
            let end = match code[catch - 1].opcode {
                JUMP => target(catch - 1, code[catch - 1].op1.jmp_offset),
                _ if finally.is_empty() => code.len(),
                _ => finally.start,
            };
            if !(catch..end).contains(&position) {
                continue;
            }
            // Each `catch` but the last names the next.
            while code[catch].extended_value & LAST_CATCH == 0
                && target(catch, code[catch].op2.jmp_offset) <= position
            {
                catch = target(catch, code[catch].op2.jmp_offset);
            }
            if code[catch].result_type == NAMED_VARIABLE {
                found.extend(object_in(variable(code[catch].result.var)));
            }
        }
    }
}
