"""Cut the package's two fonts from Noto Sans.

    python docs/scripts/fonts.py FOLDER

FOLDER holds the Noto fonts at any depth, as Debian's fonts-noto-core and fonts-noto-cjk do.
"""

import sys
import tempfile
from pathlib import Path

from fontTools import merge, subset
from fontTools.ttLib import TTFont

OUT = Path(__file__).parents[2] / "src/gapsight/changes/fonts"
LATIN, MARKS = "20-7E,A0-FF", "2013,2014,2018,2019,201C,201D,2022,2026,20AC,2116,2122"
ALPHABETS = {
    "NotoSans": f"{LATIN},{MARKS},100-17F,218-21B,384-3CE,400-45F,490,491",
    "NotoSansArabic": "60C,61B,61F,621-652,660-66C,67E,686,698,6A9,6AF,6CC,6F0-6F9",
    "NotoSansDevanagari": "901-903,905-939,93C-94D,964-96F,200C,200D",
    "NotoSansHebrew": "5D0-5EA",
    "NotoSansThai": "E01-E59",
}
SIMPLIFIED_CHINESE = 2  # Its place in the collection.
KANA = "3001,3002,3041-3093,30A1-30F6,30FB,30FC,FF01,FF0C,FF1A"
WORDS = (
    "捷径版权所有水印样本图片摄影照网站公司限禁止转载复制盗必究仅供参考示例预览测试原创作品"
    "中国文字年月日时分秒星期一二三四五六七八九十百千万零上下左右前后大小新闻视频素材商标"
    "科技电子贸易包装工厂厂家直销批发专卖旗舰店正实物拍价格优惠微信博号机密内部草稿合不"
    "医院北京海广州深圳東见見無断転載著権写真像樣圖權攝的是在人我你好世界"
    "저작권무단복제금지사진샘플견본워터마크"
)


def cut(file: Path, out: Path, unicodes: str, text: str = "", number: int = -1) -> Path:
    # The missing glyph keeps its box, by which a missing character is known.
    options = subset.Options(hinting=False, notdef_outline=True, name_IDs=["*"])
    if text:
        options.layout_features = []
    font, cutter = TTFont(file, fontNumber=number), subset.Subsetter(options)
    cutter.populate(unicodes=subset.parse_unicodes(unicodes), text=text)
    cutter.subset(font)
    font.save(out)
    return out


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        parts = [
            cut(next(folder.rglob(f"{name}-Regular.ttf")), Path(scratch, name), unicodes)
            for name, unicodes in ALPHABETS.items()
        ]
        merge.Merger().merge(parts).save(OUT / "alphabets.ttf")
    collection = next(folder.rglob("NotoSansCJK-Regular.ttc"))
    cut(collection, OUT / "cjk.otf", f"{LATIN},{MARKS},{KANA}", WORDS, SIMPLIFIED_CHINESE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
