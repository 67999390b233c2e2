"""Values, statements and requests that are wrong as they stand."""

from pytest_error_triage.classify.rules.spec import RuleSpec, Tier
from pytest_error_triage.model import ErrorType

SPECS = (
    RuleSpec(
        "constraint",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the data written{at}: {message}.",
        types="IntegrityError IntegrityConstraintViolationError UniqueViolation NotNullViolation"
        " ForeignKeyViolation CheckViolation DuplicateKeyError ConstraintViolationException"
        " DataIntegrityViolationException ConditionalCheckFailedException",
        codes="SQLSTATE:23000 SQLSTATE:23502 SQLSTATE:23503 SQLSTATE:23505 SQLSTATE:23514"
        " MySQL:1048 MySQL:1062 MySQL:1451 MySQL:1452 ORA:00001 E11000 ER_DUP_ENTRY"
        " SQLITE_CONSTRAINT ConditionalCheckFailedException",
        says=r"violates [\w -]{1,20} constraint|(UNIQUE|NULL|KEY|CHECK) constraint fail"
        r"|Duplicate entry '|duplicate key (value|error)|违反\w{1,6}约束|制約違反|制約に違反",
        tier=Tier.CERTAIN,
    ),
    RuleSpec(
        "invalid-data",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the input{at}, or handle it: {message}.",
        types="pydantic_core.ValidationError pydantic.ValidationError jsonschema.ValidationError"
        " marshmallow.ValidationError django.ValidationError ParamValidationError ZodError"
        " JSONDecodeError TOMLDecodeError YAMLError yaml.ScannerError yaml.ParserError",
        says=r"\d validation errors? for \w|invalid literal for \w+\(\)|could not convert string to"
        r"|Parameter validation failed|does not match format|values to unpack",
        tier=Tier.CERTAIN,
    ),
    RuleSpec(
        "bad-query",
        ErrorType.VALIDATION,
        "{message}",
        "Add {subject} to the schema, or correct the query{at}."
        " | Correct the query{at}: {message}.",
        types="UndefinedTable UndefinedColumn UndefinedFunction UndefinedTableError FieldError"
        " UndefinedColumnError SQLSyntaxErrorException BadSqlGrammarException NoResultFound"
        " MultipleResultsFound ObjectDoesNotExist DoesNotExist MultipleObjectsReturned"
        " FieldDoesNotExist",
        codes="SQLSTATE:42601 SQLSTATE:42703 SQLSTATE:42P01 SQLSTATE:42883 SQLSTATE:42P07"
        " SQLSTATE:42702 SQLSTATE:42804 SQLSTATE:42S02 SQLSTATE:42S22 SQLSTATE:22001"
        " SQLSTATE:22003 SQLSTATE:22012 SQLSTATE:22P02 SQLSTATE:25P02 MySQL:1054 MySQL:1064"
        " MySQL:1146 MySQL:1050 MySQL:1364 MySQL:1366 MySQL:1406 ORA:00904 ORA:00942 ORA:00933"
        " WRONGTYPE CROSSSLOT",
        says=r"no such (table|column|function)\b|has no column named|syntax error at or near"
        r"|near ['\"][^\n]{0,80}: syntax error|error in your SQL syntax|Unknown column "
        r"|\b(relation|column|function|operator|type) [^\n]{0,80}does not exist|ambiguous column"
        r"|\bTable '…' doesn't exist|\b(table|relation|column|index) \S{1,80} already exists"
        r"|invalid input (syntax|value) for|value too long for type|Data too long for column"
        r"|current transaction is aborted|Invalid (column|object) name"
        r"|matching query does not exist"
        r"|\bERR (unknown command|wrong number of arguments|value is not|syntax error|invalid)"
        r"|Incorrect number of bindings|wrong number of arguments for"
        r"|(リレーション|列|関数|テーブル|型) ?\S{1,80} ?[はが]存在しません|演算子が存在しません"
        r"|(关系|字段|函数|\b列|的列|类型) \S{1,80} 不存在|操作符不存在"
        r"|(ERROR: +|UndefinedTable: )table \S{1,80} does not exist",
        general_types="ProgrammingError DataError",
        subject=r"no such (?:table|column): ([\w.]+)|Unknown column '([\w.]+)"
        r"|(?:relation|column) \"([\w.]+)\"[^\n]{0,80} does not exist",
    ),
    RuleSpec(
        "bad-argument",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the argument{at}: {message}.",
        codes="unsupported_parameter unsupported_value unknown_parameter content_policy_violation"
        " missing_required_parameter content_filter",
        says=r"Unsupported (parameter|value)\b|Unrecognized request argument|Unknown parameter"
        r"|\b(invalid|negative|unknown|unsupported|illegal) (\w+ )?(timeout|rate.limit|deadline)\b"
        r"|timeout( value)? (must|should|cannot|can't|has to|needs to|is not a|is required)\b"
        r"|Timeout value \w+ was |Attempted to set \w+ timeout|Extra inputs are not permitted"
        r"|maximum tokens you requested exceed|maximum allowed number of output tokens"
        r"|supports at most \d+ completion tokens|valid range of max_tokens|Range of max_tokens"
        r"|max_(new_|output_|completion_)?tokens\W{0,3} (must|should) be (at least|greater|less"
        r"|an? )",
        keywords=r"\b(key|method|attribute|column|element|field|function|property|class|symbol)"
        r"(?<!api key)(?<!access key)( \S{1,60})? not found",
    ),
    RuleSpec(
        "bad-value",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the value{at}: {said}. | Fix the {name}{at}.",
        types="ValueError ValidationError IllegalArgumentException ArgumentError ArgumentException"
        " ArithmeticError LookupError FileExistsError IsADirectoryError NotADirectoryError",
        tier=Tier.BROAD,
    ),
    RuleSpec(
        "complaint",
        ErrorType.VALIDATION,
        "{error}",
        "Correct {code}: {message}.",
        says=r"\b(must|should|has to|have to|cannot|can't|may not) (not )?(be|have|contain"
        r"|exceed)\b"
        r"|\b(unsupported|unrecogni[sz]ed|illegal|malformed|deprecated|undefined|redefined)\b"
        r"|\binvalid\b(?! (response|status|connection\b(?! \w)|\S+ invocation))"
        r"|\b(unknown|unexpected|missing|duplicate) (?!error|exception|eof|status|response|http"
        r"|end of|disconnect|clos|failure|problem)\w"
        r"|\bis (required|not (a )?(valid|defined|supported|allowed))\b|\bnot implemented"
        r"|\bexpected\b[^\n]{1,120}\b(got|but|found|received)\b|\bmismatch|\bdoes not match"
        r"|参数(错误|无效|不合法)|必须|不能为|不支持|无效|不正な|無効な|必要があります"
        r"|空指针|\bis null\b|\bout of range"
        r"|\bis not (in|one of|registered)\b"
        r"|\balready (registered|defined|declared|set|exists)|\bcan only\b|\bshould (not )?\w"
        r"|\b(does not|doesn't) (support|accept|take|allow)\b|\bnever (called|raised|fired|used)"
        r"|(time-?out|rate.limit) (is )?too (large|small|big|high|low)|\bis negative"
        r"|(校验|验证|解析)失败|不能(小|大|超|是)|未定义|不合法|非法|不正确"
        r"|格式错误|参数有误|已存在"
        r"|正しくありません|不正です|未定義|にしてください|割り当てることはできません"
        r"|mutually exclusive|\bhas been (removed|renamed)|too (many|few) arguments|範囲外"
        r"|指定してください|超出范围|配置(错误|有误)",
        tier=Tier.HINT,
    ),
)
