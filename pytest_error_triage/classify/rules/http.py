"""What is left of HTTP and gRPC once the specific kinds have had their say."""

from pytest_error_triage.classify.rules.spec import RuleSpec, Tier
from pytest_error_triage.model import ErrorType

#: A status that stands alone, or after a word that reports one. "order 503" is no status.
_BARE = (
    r"(^|[;,] ?|\b(got|with|received|and|then|after|an?|gave) "
    r"|(error|timeout|failed|failure|upstream|response|gateway|server|api|request|失败"
    r"|错误)[:：]? ?\(?)"
    r"(?<!\d,)(?<!\d, )(429|50[234])(?![\w/%-]|[.,:]\d| (?!errors)[a-z]+s\b)"
)

SPECS = (
    RuleSpec(
        "unavailable",
        ErrorType.TRANSIENT,
        "HTTP {status} from the service | the service is unavailable",
        "Check the health of {service}, and run again once it is back.",
        types="OverloadedError",
        codes="overloaded_error ServerBusy ServiceUnavailableException engine_overloaded"
        " InsufficientInstanceCapacity",
        says=r"(is|are) (currently |temporarily )?(overloaded|at capacity|over capacity|too busy)"
        r"|temporarily unavailable|no healthy upstream|upstream connect error|server (is )?busy"
        r"|currently unable to handle|experiencing high (demand|traffic)|down for maintenance"
        r"|负载已饱和|(服务|系统|服务器)(器)?(繁忙|过载)|暂时不可用|一時的に利用|混み合って|過負荷"
        r"|\b(no|insufficient|out of) capacity|capacity (exceeded|exhausted)"
        r"|under (heavy|high) load"
        r"|rejected.execution|访问量过大|服务暂不可用"
        r"|アクセスが集中"
        r"|temporarily (down|offline)|(is|are) (under|undergoing) maintenance|网络繁忙"
        r"|(サーバー?|回線)が混雑"
        r"|server is (currently|too) busy|experiencing (high|heavy) load|负载过高|排队人数过多"
        r"|伺服器(忙碌|繁忙)",
        # Flask says the first of every bug, and compilers say the others.
        unless=r"overloaded or there is an error in the application|call of overloaded"
        r"|\b(method|function|operator|constructor) (\S{1,60} )?is overloaded",
        status=(502, 503, 520, 521, 523, 529),
        general_types="*ServiceUnavailable *UnavailableError *UnavailableException BadGateway"
        " BadGatewayError TemporaryError",
        general_codes="UNAVAILABLE Unavailable ServiceUnavailable service_unavailable",
        keywords=r"(service|server|backend|upstream|broker|cluster|database|node|host)s?"
        r" (is |are )?(currently )?(unavailable|down\b|offline)|bad gateway"
        r"|\boverloaded\b(?! (func|meth))|(try again|retry) (later|shortly|in \d|after \d|in a)"
        r"|服务不可用|稍[后候](再|重)试|しばらく[^\n。]{0,12}(再|もう一度)"
        r"|サービス(が|を)?利用できません|メンテナンス中|"
        + _BARE
        + r"|internal error\. Please (try again|retry)|temporary (error|failure|problem)"
        + r"|not currently available|retry (the \w+ )later|時間をおいて"
        + r"|(service|server) (is )?not available|You can retry your request"
        + r"|(please )?wait a (few \w+|minute|moment)|しばらくお待ち|请稍[后候]"
        + r"|暂时无法|稍[後候](再|重)試|時間を(置|空け)"
        + r"|一時的な(エラー|障害|問題)"
        + r"|unable to process [^\n.]{0,20}please retry",
    ),
    RuleSpec(
        "bad-request",
        ErrorType.VALIDATION,
        "HTTP {status}: {message} | {message}",
        "Correct the request from {where} to {service}: {message}."
        " | Correct the request to {service}: {message}.",
        status=(400, 405, 406, 409, 411, 412, 413, 414, 415, 416, 417, 422, 428, 431, 501),
        general_types="BadRequest BadRequestError UnprocessableEntityError"
        " Invalid*Timeout* InvalidArgument* InvalidParameter* InvalidRequest*"
        " ValidationException",
        general_codes="INVALID_ARGUMENT InvalidArgument FAILED_PRECONDITION OUT_OF_RANGE"
        " UNIMPLEMENTED ALREADY_EXISTS ValidationException",
    ),
    RuleSpec(
        "server-error",
        ErrorType.VALIDATION,
        "HTTP {status}: {message} | {message}",
        "Look in the log of {service} to see why it failed the request{at}.",
        types="InternalServerError",
        status=(500,),
        tier=Tier.LAST,
    ),
    RuleSpec(
        "command-failed",
        ErrorType.VALIDATION,
        "command exited with status {subject} | {message}",
        "Capture the output of the command that {code} runs, to see why it fails.",
        types="CalledProcessError",
        tier=Tier.LAST,
        subject=r"exit status (\d+)",
    ),
)
