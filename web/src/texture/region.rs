//! Some texels of a texture, and how they lie in a buffer.

use wgpu::{Extent3d, Origin3d, TextureAspect};

/// Texels to copy. A `&wgpu::Texture` converts to all layers of its first mip level.
#[derive(Clone, Copy, Debug)]
pub struct TextureRegion<'a> {
    pub(super) place: wgpu::TexelCopyTextureInfo<'a>,
    size: Option<Extent3d>,
}

/// A region as a buffer has it, with no gaps.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub size: Extent3d,
    pub bytes: u64,
    pub to_a_layer: u32,
    pub count: u64,
    /// Of a texel, or of a compressed format's block.
    pub block_bytes: u64,
}

impl<'a> From<&'a wgpu::Texture> for TextureRegion<'a> {
    fn from(texture: &'a wgpu::Texture) -> Self {
        Self { place: texture.as_image_copy(), size: None }
    }
}

impl TextureRegion<'_> {
    /// Another mip level.
    #[must_use]
    pub fn mip_level(self, mip_level: u32) -> Self {
        Self { place: wgpu::TexelCopyTextureInfo { mip_level, ..self.place }, ..self }
    }

    /// The depth or the stencil alone, or one plane.
    #[must_use]
    pub fn aspect(self, aspect: TextureAspect) -> Self {
        Self { place: wgpu::TexelCopyTextureInfo { aspect, ..self.place }, ..self }
    }

    /// Only so many texels, from `origin` on.
    #[must_use]
    pub fn part(self, origin: Origin3d, size: Extent3d) -> Self {
        Self { place: wgpu::TexelCopyTextureInfo { origin, ..self.place }, size: Some(size) }
    }

    /// Checks what a browser would tell of too late. `Err` is what cannot be done.
    pub(super) fn rows(&self, usage: wgpu::TextureUsages) -> Result<Rows, String> {
        let wgpu::TexelCopyTextureInfo { texture, mip_level, origin, aspect } = self.place;
        let (format, levels) = (texture.format(), texture.mip_level_count());
        if !texture.usage().contains(usage) {
            let name = usage.iter_names().next().map_or("", |(name, _)| name);
            return Err(format!("this copy of a texture without {name} usage"));
        }
        if texture.sample_count() > 1 {
            return Err("copying a multisampled texture; resolve it first".into());
        }
        if mip_level >= levels {
            return Err(format!("copying mip level {mip_level} of a texture that has {levels}"));
        }
        let block_bytes = format.block_copy_size(Some(aspect)).map(u64::from);
        let block_bytes =
            block_bytes.ok_or_else(|| format!("copying aspect {aspect:?} of {format:?}"))?;
        let whole =
            texture.size().mip_level_size(mip_level, texture.dimension()).physical_size(format);
        let (size, (block_width, block_height)) =
            (self.size.unwrap_or(whole), format.block_dimensions());
        let axes = [
            (origin.x, size.width, whole.width, block_width),
            (origin.y, size.height, whole.height, block_height),
            (origin.z, size.depth_or_array_layers, whole.depth_or_array_layers, 1),
        ];
        let fits = |(start, length, end, block): (u32, u32, u32, u32)| {
            start.checked_add(length).is_some_and(|it| it <= end)
                && start % block == 0
                && length % block == 0
        };
        if !axes.into_iter().all(fits) {
            let [start, length, end] =
                [axes.map(|it| it.0), axes.map(|it| it.1), axes.map(|it| it.2)];
            return Err(format!(
                "copying {length:?} texels at {start:?}, which are not whole blocks within {end:?}"
            ));
        }
        let (bytes, to_a_layer) =
            (u64::from(size.width / block_width) * block_bytes, size.height / block_height);
        let count = u64::from(to_a_layer) * u64::from(size.depth_or_array_layers);
        Ok(Rows { size, bytes, to_a_layer, count, block_bytes })
    }
}
