"""Recipes for the classes that `decodelens doctor` has no tiny model of, and their shared parts."""

from tests.support.model_classes.recipe import mrope, recipe, square, tower
from tests.support.model_classes.shrink import merge

CROPPED = {"pictures": {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}}
CLIP = merge(tower(32, 8), CROPPED) | {
    "processor": {
        "patch_size": 8,
        "vision_feature_select_strategy": "default",
        "num_additional_image_tokens": 1,
    }
}
PINS = {part: {"image_grid_pinpoints": [[32, 64], [64, 32]]} for part in ("config", "pictures")}
FEW_PIXELS = {"pictures": {"size": {"shortest_edge": 56 * 56, "longest_edge": 112 * 112}}}
QWEN = FEW_PIXELS | {"slot": "<vision_start><image><vision_end>"}
QWEN3 = merge(QWEN, {"pictures": {"patch_size": 16}})
DEEPSTACK = {"config": {"vision_config": {"deepstack_visual_indexes": [0, 1]}}}
WINDOWED = {"config": {"vision_config": {"fullatt_block_indexes": [1]}}}
GLM = FEW_PIXELS | {"slot": "<|begin_of_image|><image><|end_of_image|>"}
GLM["ids"] = {
    f"{kind}_{edge}": f"<|{word}_of_{kind}|>"
    for kind in ("image", "video")
    for edge, word in (("start", "begin"), ("end", "end"))
}
HALF = {"partial_rotary_factor": 0.5}
INTERN = merge(square(32, max_patches=2), {"processor": {"image_seq_length": 4}})
INTERN["ids"] = {"image": "<context_image>"}
PIXTRAL = {
    "pictures": {"size": {"longest_edge": 112}, "patch_size": 14},
    "processor": {"patch_size": 14, "spatial_merge_size": 2},
}
GEMMA4 = {
    "processor": {"image_seq_length": 70},
    "pictures": {"max_soft_tokens": 70},
    "tokens": {f"{name}_token": f"<{name}>" for name in ("audio", "boa", "eoa")},
}
SAM = {"image_size": 64, "global_attn_indexes": [1], "window_size": 2}
SAM_OCR = SAM | {"image_size": 128, "downsample_channels": [32, 32]}
MINICPM = {
    "config": {
        "insert_layer_id": 0,
        "patch_size": 14,
        "vision_config": {"patch_size": 14, "insert_layer_id": 0},
    },
    "pictures": {"scale_resolution": 56, "max_slice_nums": 2},
}
MOLMO = merge(
    square(56, max_crops=2, overlap_margins=[1, 1]),
    {
        "config": {
            "adapter_config": {"vision_feature_layer": [1, 0]},
            "vision_config": {"image_size": [56, 56], "num_position_embeddings": 16},
        },
    },
)
MUSE = {"config": {"out_hidden_size": 128}}
OMNI = FEW_PIXELS | {
    "like": "qwen2_vl",
    "slot": "<vision_bos><image><vision_eos>",
    "ids": {"vision_start_token": "<vision_bos>"},
}
PER_LAYER = {
    "layer_types": ["sliding_attention", "full_attention"],
    "per_layer_config": {"1": {"head_dim": 32}},
}
GOT = {
    "config": {"vision_config": SAM | {"image_size": 1024, "global_attn_indexes": []}},
    "ids": {"image": "<imgpad>"},
}
VQ = {"channel_multiplier": [1, 1], "num_res_blocks": 1}

# These prompts are for the doctor's tiny models that have no chat template.
PROMPTS = {
    "llava": "USER: <image>\n{} ASSISTANT:",
    "llava_next": "USER: <image>\n{} ASSISTANT:",
    "video_llava": "USER: <image>\n{} ASSISTANT:",
    "instructblip": "{}",
}
RECIPES = {
    "apertus1p5": recipe(
        classes={"feature_extractor": "WavTokenizerFeatureExtractor"},
        pictures={"size": {"min_pixels": 32 * 32, "max_pixels": 64 * 64}},
        vision={"channel_multiplier": [1] * 5, "num_res_blocks": 1},
        config={
            "image_token_offset": 320,
            "audio_token_offset": 352,
            "audio_config": {"num_filters": 2},
        },
        text={"vocab_size": 384},
    ),
    "aria": recipe(
        tower(980, 70),
        processor={"size_conversion": {980: 8}},
        config={"projector_patch_to_query_dict": {196: 8}},
    ),
    "aya_vision": recipe(
        tower(32, 8),
        square(32, max_patches=2),
        processor={"patch_size": 16, "img_size": 32},
        ids={"image": "<|IMG_PATCH|>"},
    ),
    "blip": recipe(tower(32, 8), square(32), prompt="{}"),
    "blip-2": recipe(
        tower(32, 8),
        square(32),
        processor={"num_query_tokens": 32},
        tokens={"image_token": ""},
        prompt="Question: {} Answer:",
    ),
    "chameleon": recipe(
        CROPPED,
        config={"vq_config": VQ | {"resolution": 32, "channel_multiplier": [1] * 4}},
        processor={"image_seq_length": 16},
        specials=tuple(
            f"IMGIMG{a}Z" for a in [*"ABCDEFGHIJ", *(b + c for b in "BCD" for c in "ABCDEFGHIJ")]
        ),
        prompt="{}<image>",
    ),
    "cohere2_vision": recipe(tower(32, 8), square(32, max_patches=2, patch_size=2)),
    "cohere_compass": recipe(
        QWEN3,
        DEEPSTACK,
        text={
            "rope_parameters": {
                "full_attention": {
                    "rope_type": "default",
                    "rope_theta": 100.0,
                    "mrope_section": [3, 3, 2],
                }
            }
        },
        tokens={"image_token": "<|IMAGE_PAD|>"},
        slot="<vision_start><|IMAGE_PAD|><vision_end>",
    ),
    "cosmos3_edge": recipe(QWEN3, mrope(4, 2, 2), call={"return_mm_token_type_ids": True}),
    "cosmos3_omni": recipe(QWEN3, DEEPSTACK, mrope(4, 2, 2), like="qwen3_vl"),
    "deepseek_ocr2": recipe(
        square(768, crop_to_patches=False),
        vision={
            "sam_config": SAM_OCR
            | {"image_size": 768, "global_attn_indexes": [], "num_hidden_layers": 1}
        },
        text={"mlp_layer_types": ["dense", "sparse"], "num_experts_per_tok": 2},
    ),
    "deepseek_vl": recipe(tower(32, 8), square(32), processor={"num_image_tokens": 16}),
    "deepseek_vl_hybrid": recipe(
        tower(32, 8),
        square(32, high_res_size={"height": 64, "width": 64}),
        processor={"num_image_tokens": 16},
        config={"high_res_vision_config": SAM},
    ),
    "dots3_note": recipe(
        FEW_PIXELS,
        classes={"feature_extractor": "Dots3NoteFeatureExtractor"},
        config={"audio_config": {"adapter_input_size": 32}},
        pictures={"temporal_patch_size": 1},
    ),
    "emu3": recipe(
        one_size=True,
        classes={"image_processor": "Emu3ImageProcessor"},
        pictures={"min_pixels": 32 * 32, "max_pixels": 48 * 48},
        config={"vq_config": {"channel_multiplier": [1] * 4, "num_res_blocks": 1}},
        specials=("<|extra_200|>", *(f"<|visual token {n:06}|>" for n in range(32))),
    ),
    "ernie4_5_vl_moe": recipe(
        FEW_PIXELS,
        mrope(3, 3, 2),
        text={"moe_intermediate_size": [32, 32]},
        videos={"draw_on_frames": False},
        slot="<image_start><image><image_end>",
    ),
    "exaone4_5": recipe(FEW_PIXELS, WINDOWED),
    "fast_vlm": recipe(
        CLIP,
        like="llava",
        processor={"vision_feature_select_strategy": "full", "num_additional_image_tokens": 0},
        classes={"image_processor": "CLIPImageProcessor"},
    ),
    "fuyu": recipe(spaced=True, prompt="{}\n"),
    "gemma3n": recipe(
        square(32),
        layers=4,
        processor={"image_seq_length": 16},
        classes={"feature_extractor": "Gemma3nAudioFeatureExtractor"},
        text={
            "num_kv_shared_layers": 2,
            "layer_types": ["sliding_attention", "full_attention"] * 2,
        },
        vision={"vocab_offset": 300, "vocab_size": 128},
        config={"vision_soft_tokens_per_image": 16, "audio_config": {"vocab_offset": 428}},
    ),
    "gemma4": recipe(
        GEMMA4,
        start={"vision_config": {}},
        classes={"feature_extractor": "Gemma4AudioFeatureExtractor"},
        text=PER_LAYER,
    ),
    "gemma4_unified": recipe(
        GEMMA4,
        start={"vision_config": {}},
        classes={"feature_extractor": "Gemma4UnifiedAudioFeatureExtractor"},
        text=PER_LAYER,
    ),
    "git": recipe(tower(32, 8), CROPPED, prompt="{}"),
    "glm46v": recipe(GLM, mrope(2, 1, 1, **HALF)),
    "glm4v": recipe(GLM, mrope(2, 1, 1, **HALF)),
    "glm4v_moe": recipe(GLM, mrope(2, 1, 1, **HALF), like="glm4v"),
    "glm5_next": recipe(GLM),
    "glm_ocr": recipe(GLM, mrope(4, 2, 2), like="glm46v"),
    "glmga": recipe(GLM, mrope(2, 1, 1, **HALF), like="glm46v"),
    "got_ocr2": recipe(
        GOT,
        square(1024),
        prompt="<|im_start|>system\nYou should follow the instructions carefully and explain your "
        "answers in detail.<|im_end|><|im_start|>user\n<img><imgpad></img>\n{}"
        "<|im_end|><|im_start|>assistant\n",
    ),
    "granite4_vision": recipe(
        CLIP,
        PINS,
        layers=4,
        processor={"downsample_rate": "1/2"},
        vision={"hidden_size": 64},
        config={
            "downsample_rate": "1/2",
            "deepstack_layer_map": [[-1, 0], [-2, 1]],
            "spatial_target_layers": [0, 1, 2, 3],
            "qformer_config": {"hidden_size": 64, "encoder_hidden_size": 64},
        },
    ),
    "granite_docling": recipe(
        tower(64, 8), square(64, max_patches=2), processor={"image_seq_len": 4}
    ),
    "hunyuan_vl": recipe(
        FEW_PIXELS, mrope(2, 2, 2, 2), text={"head_dim": 16}, slot="<image_start><image><image_end>"
    ),
    "hy_v4_vl": recipe(QWEN, mrope(2, 1, 1)),
    "hyperclovax_vision_v2": recipe(FEW_PIXELS, WINDOWED),
    "idefics": recipe(tower(32, 8), pictures={"image_size": 32}, prompt="User: {}\nAssistant:"),
    "idefics2": recipe(tower(32, 8), pictures={"size": {"shortest_edge": 16, "longest_edge": 32}}),
    "inkling2": recipe(),
    "inkling2_loop": recipe(like="inkling2"),
    "internvl": recipe(INTERN, vision={"image_size": [32, 32], "patch_size": [8, 8]}),
    "janus": recipe(
        tower(32, 8), square(32), processor={"num_image_tokens": 16}, config={"vq_config": VQ}
    ),
    "kimi_k25": recipe(),
    "kosmos-2": recipe(
        tower(32, 8),
        CROPPED,
        classes={"processor": "Kosmos2Processor"},
        prompt="Question: {} Answer:",
    ),
    "kosmos-2.5": recipe(
        vision={"patch_embed_hidden_size": 768},
        config={"latent_query_num": 8},
        processor={"num_image_tokens": 8},
        classes={"processor": "Kosmos2_5Processor"},
        prompt="{}",
    ),
    "lfm2_vl": recipe(
        text={"layer_types": ["conv", "full_attention"], "num_hidden_layers": 2},
        pictures={"min_image_tokens": 4, "max_image_tokens": 16, "do_image_splitting": False},
    ),
    "lfm3_vl": recipe(QWEN3),
    "lighton_ocr": recipe(PIXTRAL),
    "llama4": recipe(
        tower(56, 14),
        square(56, max_patches=2),
        text={"moe_layers": [1, 3]},
        vision={"intermediate_size": 128},
        ids={"image": "<|patch|>"},
    ),
    "llava_next_video": recipe(CLIP, PINS),
    "llava_onevision": recipe(
        tower(32, 8),
        square(32),
        PINS,
        processor={"num_image_tokens": 16, "vision_feature_select_strategy": "full"},
    ),
    "llava_onevision1_5": recipe(FEW_PIXELS, pictures={"temporal_patch_size": 1}),
    "minicpm_ocr": recipe(MINICPM),
    "minicpmv4_6": recipe(MINICPM),
    "minicpmv4_7": recipe(MINICPM),
    "minimax_m3_vl": recipe(
        FEW_PIXELS,
        config={"merged_hidden_size": 128},
        specials=tuple(
            f"]<]{name}[>[" for name in ("image", "video", "start of image", "end of image")
        ),
    ),
    "mistral3": recipe(PIXTRAL),
    "mistral_large4": recipe(
        PIXTRAL,
        text={
            "kv_source_layers": [0, 1, 2, 2],
            "indexer_types": ["full"] * 3 + ["shared"],
            "no_rope_layers": [1, 0, 1, 1],
        },
    ),
    "mllama": recipe(
        tower(32, 8),
        square(32),
        text={"cross_attention_layers": [1]},
        vision={
            "intermediate_layers_indices": [0],
            "vision_output_dim": 64,
            "num_global_layers": 1,
        },
    ),
    "molmo2": recipe(MOLMO, ids={"image_patch": "<im_patch>"}),
    "molmo3": recipe(
        MOLMO,
        ids={
            name: f"<{name}>"
            for name in (
                "image_patch",
                "image_low_res",
                "point_patch",
                "point_subpatch",
                "point_loc",
                "seg_mask",
                "center_patch",
            )
        },
    ),
    "muse_glimmer": recipe(MUSE),
    "muse_spark": recipe(
        MUSE,
        classes={"feature_extractor": "MuseSparkFeatureExtractor"},
        config={"audio_config": {"hidden_sizes": [32] * 4}},
    ),
    "nemotron_h_omni": recipe(
        pictures={"min_num_patches": 16, "max_num_patches": 64},
        text={"mamba_num_heads": 4, "n_groups": 1, "ssm_state_size": 8, "chunk_size": 16},
        classes={"feature_extractor": "ParakeetFeatureExtractor"},
    ),
    "ovis2": recipe(
        tower(32, 8),
        square(32),
        processor={"image_seq_length": 16},
        ids={"image": "<IMG_ATOM>"},
        slot="<image>",
    ),
    "ovis2_5": recipe(),
    "paddleocr_vl": recipe(
        FEW_PIXELS,
        mrope(4, 2, 2),
        slot="<vision_start><image><vision_end>",
        ids={"vision_start": "<vision_start>"},
    ),
    "paligemma": recipe(tower(32, 8), square(32, image_seq_length=16), prompt="<image>{}"),
    "perception_lm": recipe(
        one_size=True,
        pictures={"tile_size": 32, "max_num_tiles": 2},
        processor={"patch_size": 8, "pooling_ratio": 1},
        vision={"model_args": {"embed_dim": 32}},
        config={"vision_use_cls_token": False},
    ),
    "pp_chart2table": recipe(GOT, needs_picture=True, slot="<imgpad>" * 256),
    "qianfan_ocr": recipe(
        INTERN, vision={"image_size": [32, 32], "patch_size": [8, 8]}, slot="<image>"
    ),
    "qwen2_5_omni_thinker": recipe(
        OMNI,
        WINDOWED,
        mrope(4, 2, 2),
        classes={
            "processor": "Qwen2_5OmniProcessor",
            "feature_extractor": "WhisperFeatureExtractor",
        },
    ),
    "qwen3_5_moe": recipe(QWEN3, mrope(2, 1, 1, **HALF), like="qwen3_vl"),
    "qwen3_omni_moe_thinker": recipe(
        OMNI,
        DEEPSTACK,
        mrope(4, 2, 2),
        pictures={"patch_size": 16},
        classes={
            "processor": "Qwen3OmniMoeProcessor",
            "feature_extractor": "WhisperFeatureExtractor",
        },
    ),
    "qwen3_vl_moe": recipe(QWEN3, DEEPSTACK, mrope(4, 2, 2), like="qwen3_vl"),
    "qwen4": recipe(QWEN3, mrope(2, 1, 1, **HALF)),
    "qwen4_exp": recipe(
        QWEN3,
        mrope(2, 1, 1, **HALF),
        text={
            "indexer_n_heads": 2,
            "indexer_kv_heads": 1,
            "indexer_head_dim": 16,
            "indexer_budget": 16,
            "indexer_compress_ratio": 4,
        },
    ),
    "qwen4_moe": recipe(QWEN3, mrope(2, 1, 1, **HALF)),
    "step3p7": recipe(tower(112, 14), square(112, patch_size=56), text={"sliding_window": 24}),
    "unlimited_ocr": recipe(
        square(128, tile_size=64, max_patches=2), vision={"sam_config": SAM_OCR}
    ),
    "video_llama_3": recipe(FEW_PIXELS, vision={"patch_size": 14}),
    "vipllava": recipe(CLIP, like="llava", config={"vision_feature_layers": [-2, -1]}),
}
