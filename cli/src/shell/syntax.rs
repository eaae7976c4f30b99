//! Where a shell line's words and operators are. `shlex` takes the quotes off a word, but it knows
//! nothing of operators or substitutions.

/// Each comes before those that it starts with.
const OPERATORS: [&str; 21] = [
    "&>>", "<<<", "&&", "||", "|&", "&>", ">>", "<<", ">&", "<&", ">|", "<>", ";;", "|", "&", ";",
    "<", ">", "(", ")", "\n",
];
const DEEPEST_NESTING: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    /// Such as `2>>`. The next word is its target.
    Redirection,
    /// What stands between two commands, such as `&&` or a parenthesis.
    Separator,
    Comment,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As it was written, with its quotes.
    pub text: &'a str,
}

impl Token<'_> {
    pub fn is_pipe(&self) -> bool {
        self.kind == Kind::Separator && matches!(self.text, "|" | "|&")
    }
}

/// The error says what is wrong with the line.
pub fn tokens(line: &str) -> Result<Vec<Token<'_>>, &'static str> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start_matches([' ', '\t']);
    while !rest.is_empty() {
        let (kind, length) = first_token(rest)?;
        tokens.push(Token { kind, text: &rest[..length] });
        rest = rest[length..].trim_start_matches([' ', '\t']);
    }
    Ok(tokens)
}

fn first_token(text: &str) -> Result<(Kind, usize), &'static str> {
    if text.starts_with('#') {
        return Ok((Kind::Comment, text.find('\n').unwrap_or(text.len())));
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match OPERATORS.iter().find(|operator| text[digits..].starts_with(**operator)) {
        Some(operator) if operator.starts_with(['<', '>']) => {
            Ok((Kind::Redirection, digits + operator.len()))
        }
        Some(_) if digits > 0 => Ok((Kind::Word, digits)),
        Some(operator) if operator.starts_with("&>") => Ok((Kind::Redirection, operator.len())),
        Some(operator) => Ok((Kind::Separator, operator.len())),
        None => Ok((Kind::Word, length_of_word(text.as_bytes())?)),
    }
}

fn length_of_word(text: &[u8]) -> Result<usize, &'static str> {
    // What will close each quotation or substitution that is open, the innermost last.
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let next = text.get(at + 1).copied();
        match (open.last().copied(), byte) {
            (Some(closer), _) if byte == closer => drop(open.pop()),
            (Some(b'\''), _) => {}
            (_, b'\\') if next.is_none() => return Err("it ends with a backslash"),
            (_, b'\\') => at += 1,
            (Some(b'`'), _) => {}
            (_, b'`') => open.push(b'`'),
            (_, b'$') if matches!(next, Some(b'(' | b'{')) => {
                open.push(if next == Some(b'(') { b')' } else { b'}' });
                at += 1;
            }
            (Some(b'"'), _) => {}
            (_, b'"' | b'\'') => open.push(byte),
            (Some(b')'), b'(') => open.push(b')'),
            (None, _) if b" \t\n|&;<>()".contains(&byte) => break,
            _ => {}
        }
        if open.len() > DEEPEST_NESTING {
            return Err("it is nested too deeply");
        }
        at += 1;
    }
    match open.last() {
        None => Ok(at),
        Some(b')' | b'}' | b'`') => Err("a substitution is not closed"),
        Some(_) => Err("a quotation is not closed"),
    }
}

/// Where a token ends, in the line that it was taken from.
pub fn end_of(token: &Token, line: &str) -> usize {
    token.text.as_ptr().addr() - line.as_ptr().addr() + token.text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_count_only_outside_quotes_and_substitutions() {
        let line = r#"a 'b|c' "d $(e "f|g")"\|h 2>&1|i&&j `k;l`#m 7 # n | o"#;
        let texts: Vec<_> = tokens(line).unwrap().iter().map(|token| token.text).collect();
        let expected = r#"a,'b|c',"d $(e "f|g")"\|h,2>&,1,|,i,&&,j,`k;l`#m,7,# n | o"#;
        assert_eq!(texts.join(","), expected);
    }

    #[test]
    fn what_is_left_open_is_an_error() {
        for line in ["a 'b", "a \"b", "a $(b", "a `b", "a ${b", "a \\"] {
            assert!(tokens(line).is_err(), "{line}");
        }
    }
}
