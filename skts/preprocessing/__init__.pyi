from .arcsin import ArcsinScaler as ArcsinScaler
from .bounds import BoundsTransformer as BoundsTransformer
from .calendar import CalendarFeaturizer as CalendarFeaturizer
from .detrender import MovingAverageDetrender as MovingAverageDetrender
from .differencer import Differencer as Differencer
from .events import count_events as count_events
from .invertible import StepWithMemory as StepWithMemory
from .lags import LagFeaturizer as LagFeaturizer
