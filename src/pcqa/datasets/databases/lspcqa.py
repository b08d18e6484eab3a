"""LS-PCQA (Liu et al.): the 930 clouds that people rated, of 85 contents and 31 distortions, 1 to 5."""

import re

from pcqa.datasets.databases.directory import DatabaseDirectory, Stimulus
from pcqa.datasets.ratings_set import RatedSet

# The folds of CLIP-PCQA, which comes from the owners' laboratory.
_FOLDS = (
    "Asterix Birdv1 Birdv5 Chicken Dolphin DuckV1 jetanima longdress Mario ParrotV1 queen RedHorse "
    "ScarletSnake Shark Statue WhiteTailedDeer Wood",
    "4armsMonstre AustralianCattleDog aya Beagle BirdV2 Caffe Cat crabV2 dancer GermanBoxer "
    "lowpolycarsset2 QQdog redandblack Rock1 RpMeiPosed001 SeaTurtle Truck",
    "Baldness BirdToucan EasternHognoseSnake Facade00064 Fish Horse HorseV2 HouseWithoutRoof loot "
    "lowpolycarsset1 matilda RpClaudiaRigged RpDennisPosed004 RyukinGoldfish SpiderMonkey Table "
    "Thaidancer",
    "basketballplayer BB8New BirdV4 BirdV6 bristleback CardiganWelshCorgi CatV1 exercise Facade00009 "
    "FishV1 HearNoEvilMonkey Man model Soccer soldier TibetanFox Whale",
    "banjofrog BirdV3 BricksWall DobermanPinscher Dragon Duck EmperorPenguin Handcream Jaguar Kangaroo "
    "MuteSwan PjanicFace RattleSnake RpFabiennePercyPosed001 RpManuelAnimated001Dancing StreetRoad ToyDog",
)
FOLDS = [fold.split() for fold in _FOLDS]
_RATED_CLOUD_COUNT = 930


def load_lspcqa(directory: DatabaseDirectory) -> RatedSet | None:
    contents = "|".join(content for fold in FOLDS for content in fold)
    matches, tables = directory.read_matching_ratings(re.compile(rf"({contents})_([\w-]+)_\d"))
    # A few of the contents are in other databases too.
    if len({match[1] for match, _ in matches}) < 10:
        return None
    stimuli = (Stimulus([match[0]], mos, match[1], match[2], [match[1]]) for match, mos in matches)
    ratings = directory.build_rated_set("LS-PCQA", stimuli, tables, FOLDS)
    if len(matches) > _RATED_CLOUD_COUNT:
        ratings.notes.append(
            f"People rated {_RATED_CLOUD_COUNT} of LS-PCQA's clouds, and the tables here list {len(matches)}: "
            "the others' scores may be the owners' pseudo MOS."
        )
    return ratings
