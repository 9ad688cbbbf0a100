"""The report of a repair: one file that needs no network and no other file."""

from collections.abc import Sequence

from torchvision.transforms.v2.functional import to_pil_image

from gapsight.core.files import write_atomically
from gapsight.report.pictures import embed
from gapsight.report.templating import environment
from gapsight.workflows.retrain.assessing import group_name, in_points
from gapsight.workflows.retrain.groups import Answered
from gapsight.workflows.retrain.results import DISCOVERY, PAGE_FILE, Retraining
from gapsight.workflows.retrain.terminal import how_trained

_SIDE = 320


def write_page(report: Retraining, images: Sequence[Answered]) -> None:
    assert report.repair is not None
    lost = zip(report.repair.now_wrong, (one.image for one in images if one.lost), strict=True)
    pictures = [
        (mistake, embed(to_pil_image(image.cpu()).convert("RGB"), _SIDE))
        for mistake, image in lost
        if image is not None
    ]
    template = environment().get_template("repair.html.j2")
    page = template.render(
        report=report,
        repair=report.repair,
        how_trained=how_trained(report),
        pictures=pictures,
        discovery=DISCOVERY,
        group_name=group_name,
        in_points=in_points,
    )
    write_atomically(report.folder / PAGE_FILE, page.encode())
