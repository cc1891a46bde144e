//! A validated kernel.

use naga::valid::ModuleInfo;
use naga::{Expression, GlobalVariable, Handle};

use crate::{
    Binding, Error, coverage, directives, entry, hlsl, immediates, limits, reflect, rewrite,
    tokens, uniformity, walk, wide,
};

/// How to read a source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The entry point. By default the only compute one, or else `main`.
    pub entry_point: Option<&'a str>,
    /// Values of `override` declarations, by name or by `@id`.
    pub overrides: &'a [(String, f64)],
    /// What the device has.
    pub features: Features,
}

/// The optional parts of WGSL. A source that uses one which the device lacks is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features {
    /// `enable f16;`
    pub f16: bool,
    /// `enable subgroups;`
    pub subgroups: bool,
    /// `f64`
    pub f64: bool,
    /// `i64` and `u64`
    pub int64: bool,
    /// `atomic<f32>`
    pub float_atomics: bool,
    /// `var<immediate>`
    pub immediates: bool,
}

impl Features {
    /// Every one.
    pub const ALL: Self = Self {
        f16: true,
        subgroups: true,
        f64: true,
        int64: true,
        float_atomics: true,
        immediates: true,
    };
}

/// One compute entry point of a validated source, with its overrides resolved.
pub struct Module {
    source: String,
    trail: std::sync::Arc<rewrite::Trail>,
    features: Features,
    checks_bounds: bool,
    overrides: Vec<(String, f64)>,
    bindings: Vec<Binding>,
    globals: Vec<Handle<GlobalVariable>>,
    ir: naga::Module,
    info: ModuleInfo,
}

impl Module {
    /// Parses and validates `source`.
    ///
    /// The whole source must be valid WebGPU, but for the `features`. Only the chosen entry point
    /// must keep to buffers.
    pub fn parse(source: &str, options: &Options<'_>) -> Result<Self, Error> {
        limits::on_deep_stack(|| {
            let parsed =
                rewrite::until_accepted(source, options, |it| Self::parse_here(it, options));
            parsed.map(|(module, trail)| Self { trail: trail.into(), ..module })
        })
        .map_err(|error| crate::place::at_entry_point(source, options.entry_point, error))
        .map_err(|error| directives::correct_advice(source, options.features, error))
    }

    fn parse_here(source: &str, options: &Options<'_>) -> Result<Self, Error> {
        let text = directives::for_naga(source, options.features)?;
        let whole = naga::front::wgsl::parse_str(&text)
            .map_err(|error| Error::from_parser(source, &error))?;
        let info = coverage::validate(source, &whole, options.features)?;
        let name = entry::choose(source, &whole, options.entry_point)?;
        let overrides = entry::key_overrides(source, &whole, options.overrides)?;
        let (mut ir, mut info) = entry::specialise(source, &whole, &info, name, &overrides)?;
        coverage::buffers_only(source, &ir)?;
        limits::check_ir(source, &ir, &info)?;
        wide::check(source, &ir, &info)?;
        immediates::as_uniform(source, &mut ir, &mut info)?;
        let (bindings, globals) = reflect::bindings(&whole, &ir);
        // In a browser wgpu hands the text on, and the browser wants the standard directives.
        let source = if cfg!(target_family = "wasm") { source.to_owned() } else { text };
        let (features, checks_bounds) = (options.features, true);
        let trail = Default::default();
        Ok(Self { source, trail, features, checks_bounds, overrides, bindings, globals, ir, info })
    }

    /// The same kernel, whose author has promised that no index is ever out of range.
    #[must_use]
    pub fn without_bounds_checks(self) -> Self {
        Self { checks_bounds: false, ..self }
    }

    /// Whether an index that is out of range must do no harm.
    pub fn checks_bounds(&self) -> bool {
        self.checks_bounds
    }

    /// Refuses, as browsers do, a barrier anywhere in the source that the invocations of a
    /// workgroup cannot be proved to reach together.
    pub fn check_uniformity(&self) -> Result<(), Error> {
        if !self.source.contains("Barrier") && !self.source.contains("workgroupUniformLoad") {
            return Ok(());
        }
        limits::on_deep_stack(|| {
            let text = directives::for_naga(&self.source, self.features)?;
            let whole = naga::front::wgsl::parse_str(&text)
                .map_err(|error| Error::from_parser(&self.source, &error))?;
            uniformity::check(&self.source, &whole).map_err(|error| self.place(error))
        })
    }

    /// The WGSL to hand to wgpu for Vulkan, Metal or DirectX, unless it has a function of 64-bit
    /// numbers that those lack.
    pub fn source_for_shaders(&self) -> Result<String, Error> {
        let Self { source, ir, info, .. } = self;
        let insertions = limits::on_deep_stack(|| {
            wide::check_for_shaders(source, ir, info)?;
            Ok([wide::widenings(source, ir, info), hlsl::repairs(source, ir, info)])
        });
        let insertions = insertions.map_err(|error| self.place(error))?;
        Ok(self.source_with(insertions.concat()))
    }

    /// Insertions at one place keep their order.
    fn source_with(&self, mut insertions: Vec<(usize, &str)>) -> String {
        insertions.sort_by_key(|&(at, _)| at);
        let (mut source, mut copied) = (String::new(), 0);
        for (at, text) in insertions {
            source.extend([&self.source[copied..at], text]);
            copied = at;
        }
        source + &self.source[copied..]
    }

    /// The WGSL, rewritten as naga needs it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The name of the entry point.
    pub fn entry_point(&self) -> &str {
        &self.ir.entry_points[0].name
    }

    /// The overrides that were given, keyed as wgpu wants them: by `@id` where there is one.
    pub fn overrides(&self) -> &[(String, f64)] {
        &self.overrides
    }

    /// Invocations in a workgroup, along each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.ir.entry_points[0].workgroup_size
    }

    /// Workgroup memory, counted as WebGPU counts it against a device's limit.
    pub fn workgroup_bytes(&self) -> u64 {
        reflect::workgroup_bytes(&self.ir)
    }

    /// Every buffer that the source declares, in (group, binding) order, and then its immediate.
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// The same kernel, in which `arrayLength` of the listed bindings is one less than their bound
    /// size gives. They are indices into [`bindings`](Self::bindings).
    ///
    /// WebGPU cannot bind an empty array or an odd number of f16. Such a view is padded by one
    /// element, which this variant hides from the kernel.
    pub fn with_shorter_arrays(&self, bindings: &[usize]) -> Result<Self, Error> {
        let mut names = Vec::new();
        for &index in bindings {
            let binding = self.bindings.get(index).filter(|binding| binding.array.is_some());
            let missing = || Error::new(format!("binding {index} has no runtime-sized array"));
            names.push(binding.ok_or_else(missing)?.name.as_str());
        }

        let mut insertions = Vec::new();
        for (function, _) in walk::functions(&self.ir, &self.info) {
            for (handle, expression) in function.expressions.iter() {
                if let Expression::ArrayLength(array) = *expression
                    && let Expression::GlobalVariable(global) = *walk::root(function, array)
                    && let Some(name) = &self.ir.global_variables[global].name
                    && names.contains(&name.as_str())
                    && let Some(name) = function.expressions.get_span(handle).to_range()
                {
                    let end = name.start + tokens::call_len(&self.source[name.start..]);
                    insertions.extend([(name.start, "("), (end, " - 1u)")]);
                }
            }
        }
        let source = self.source_with(insertions);
        let entry_point = Some(self.entry_point());
        let options = Options { entry_point, overrides: &self.overrides, features: self.features };
        let shorter = limits::on_deep_stack(|| Self::parse_here(&source, &options))?;
        Ok(Self { checks_bounds: self.checks_bounds, trail: self.trail.clone(), ..shorter })
    }

    pub(crate) fn trail(&self) -> &rewrite::Trail {
        &self.trail
    }

    /// The entry point and what it reaches, and nothing else.
    pub(crate) fn ir(&self) -> &naga::Module {
        &self.ir
    }

    pub(crate) fn info(&self) -> &ModuleInfo {
        &self.info
    }

    /// The variables of the used bindings, in order.
    pub(crate) fn globals(&self) -> &[Handle<GlobalVariable>] {
        &self.globals
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Module")
            .field("entry_point", &self.entry_point())
            .field("workgroup_size", &self.workgroup_size())
            .field("bindings", &self.bindings)
            .finish_non_exhaustive()
    }
}
