//! The text that a browser is given.

use crate::Module;
use crate::tokens::tokens;

impl Module {
    /// The source with `var x: T;` in functions written as `var x: T = T();`.
    ///
    /// They mean the same, but Chromium on SwiftShader zeroes the first only once, even in a loop.
    pub fn source_with_explicit_zeros(&self) -> String {
        let source = self.source();
        let (mut text, mut copied, mut depth) = (String::new(), 0, 0);
        // Within a declaration: where its type starts, once that is known.
        let mut declaration = None;
        for token in tokens(source) {
            match (token.text, declaration) {
                ("{", _) => depth += 1,
                ("}", _) => depth -= 1,
                ("var", _) if depth > 0 => declaration = Some(None),
                (":", Some(None)) => declaration = Some(Some(token.end())),
                (";", Some(Some(start))) => {
                    let ty = &source[start..token.start];
                    text.extend([&source[copied..token.start], " =", ty, "()"]);
                    (copied, declaration) = (token.start, None);
                }
                (other, _) if other.contains('=') => declaration = None,
                _ => {}
            }
        }
        text + &source[copied..]
    }
}
